#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "frontend/typed.h"

namespace sureshot::frontend {

using Integers = std::vector<int64_t>;

/// A node's first outputs. Any others are refused if the model uses them.
///
/// Unless a type is given, a float32 result has that of the node's first float operand, which may be
/// narrower.
struct Results {
  Results(const Tensor& only) : tensors{only} {}
  Results(std::vector<Tensor> several) : tensors(std::move(several)) {}
  Results(const Typed& only) : tensors{only.tensor}, types{only.type} {}
  Results(const std::vector<Typed>& several);

  std::vector<Tensor> tensors;
  std::vector<DType> types;
};

/// A node's inputs, as its converter sees them. It notes which are read, so that one that a converter does
/// not know of is an error rather than a wrong number.
class Operands {
 public:
  Operands(Builder& builder, std::vector<std::string_view> names, std::vector<std::optional<Typed>> values);

  Builder& builder() const { return builder_; }
  size_t input_count() const { return values_.size(); }

  Typed typed_input(size_t i);
  Tensor input(size_t i) { return typed_input(i).tensor; }
  std::optional<Tensor> optional_input(size_t i);
  /// The inputs from `first` on, less the last `spare`.
  std::vector<Typed> typed_inputs(size_t first, size_t spare = 0);
  /// All inputs of a variadic operator, but for the last `spare`: one or more.
  std::vector<Tensor> inputs(size_t spare = 0);

  // Inputs that decide an axis or a rank, and so must follow from constants.
  std::vector<te::Scalar> known_input(size_t i);
  te::Scalar known_scalar(size_t i);
  int64_t known_integer(size_t i) { return known_scalar(i).cast(DType::I64).integer; }
  Integers known_integers(size_t i);

  // Inputs that decide sizes. Only their lengths must be known: each element is a constant, a formula, or
  // what a kernel computes it from.
  std::vector<te::Expr> input_numbers(size_t i);
  te::Expr input_number(size_t i);
  std::vector<te::Expr> input_integers(size_t i);  ///< as int64
  te::Expr input_integer(size_t i);
  // Likewise, as sizes, with a symbol for each that is no formula. None may be negative.
  Shape input_sizes(size_t i);
  Shape input_shape(size_t i);  ///< one for each axis, so no more than a tensor can have
  Dim input_size(size_t i) { return builder_.size_from(input_integer(i)); }

  /// Gives each result its type. Refuses an input that was not read.
  std::vector<Typed> conclude(const Results& results) const;

 private:
  void require_scalar(size_t i);

  Builder& builder_;
  std::vector<std::string_view> names_;
  std::vector<std::optional<Typed>> values_;
  std::vector<bool> was_read_;
};

/// The elements of a tensor that must be known when compiling. `what` names it in the refusal.
std::vector<te::Scalar> require_known(const Tensor& tensor, std::string_view what);

/// Integers as dimensions. Refuses a negative one.
Shape as_shape(const Integers& values);

}  // namespace sureshot::frontend
