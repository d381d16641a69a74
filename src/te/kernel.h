#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "support/arithmetic.h"
#include "te/expr.h"

namespace sureshot::te {

/// A procedure reduces nothing: its body is a statement, which runs for each point of `reduced`, and assigns
/// the result's elements (te/procedure.h).
enum class Reducer : uint8_t { None, Sum, Product, Min, Max, Procedure };

std::string_view name_of(Reducer reducer);

/// The value that leaves a reduction unchanged, and one step of a reduction.
Expr identity_of(Reducer reducer, DType type);
Expr combine(Reducer reducer, const Expr& total, const Expr& term);

/// One tensor expression: `stage[axes] = reducer over reduced of body`. Axis i is the variable `var(i)`.
struct Stage {
  std::vector<int> axes;
  std::vector<int> reduced;
  Reducer reducer = Reducer::None;
  Expr body;

  bool operator==(const Stage&) const = default;
};

/// A small DAG of tensor expressions. Each stage may read those before it, and the last is the result.
struct Program {
  Shape extents;  ///< of each axis; stages that run in the same loop share an axis
  std::vector<Stage> stages;

  Shape extents_of(std::span<const int> axes) const;
  Shape shape() const { return extents_of(stages.back().axes); }
  DType type() const { return stages.back().body.type(); }
  /// It then has one stage, which can be neither cropped nor merged with another.
  bool is_procedure() const { return stages.front().reducer == Reducer::Procedure; }
  /// How many times a stage computes its body. A procedure counts its result's elements.
  Dim steps_of(const Stage& stage) const;

  bool operator==(const Program&) const = default;
};

/// A tensor in memory. Strides count elements.
struct Operand {
  DType type = DType::F32;
  Shape shape;
  Shape strides;
  bool constant = false;  ///< known when compiling, so a schedule may ask for another layout
  bool aligned = true;    ///< on a GPU, its first element lies on a multiple of 16 bytes

  /// The elements from the first to the last, gaps included; and the most that this can be.
  Dim exact_span() const;
  int64_t span() const { return exact_span().most(); }
  Expr address(std::span<const Expr> indices) const;

  bool operator==(const Operand&) const = default;
};

Operand dense_operand(DType type, const Shape& shape, bool constant = false);

/// To what weights, and the factors of a contraction, may be rounded. Sums are never narrower than 32 bits.
enum class Precision : uint8_t { Fp32, Tf32, Fp16, Bf16, Int8 };

std::string_view name_of(Precision precision);
std::optional<Precision> precision_named(std::string_view name);

/// A size at these values of the symbols, or at the typical ones if there are none; but at least 1.
inline int64_t usual_value(const Dim& size, std::span<const int64_t> symbols) {
  if (size.is_constant()) return size.constant();
  return std::max<int64_t>(symbols.empty() ? size.typical() : size.evaluate(symbols), 1);
}

/// A program with the memory that it reads and writes: all that a schedule needs. It holds no names.
struct Kernel {
  std::vector<Operand> inputs;
  Operand output;
  Program program;
  Precision precision = Precision::Fp32;  ///< or another float, to which tensor cores may round its factors
  /// The values of the symbols that its schedule is for, if not the typical ones. It is right for any.
  std::vector<int64_t> usual;

  int64_t usual_value(const Dim& size) const { return te::usual_value(size, usual); }
  int64_t usual_extent(int axis) const { return usual_value(program.extents[axis]); }
  int64_t usual_count(std::span<const int> axes) const {
    int64_t count = 1;
    for (const int axis : axes) count = checked_mul(count, usual_extent(axis));
    return count;
  }

  bool operator==(const Kernel&) const = default;
};

/// Floating-point operations, a multiply-add counted as two. Each counts once for each point of the axes that
/// it depends on, so a prologue is not counted for every column.
Dim count_flops(const Program& program);

/// Checks that every index, axis and type is used as it was declared. A failure is a bug.
void verify(const Kernel& kernel);

std::string to_string(const Program& program);
std::string to_string(const Kernel& kernel);

}  // namespace sureshot::te
