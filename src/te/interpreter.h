#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "te/kernel.h"

namespace sureshot::te {

/// What a node computes from its arguments' values. This defines the meaning of each Op.
Scalar evaluate(Op op, DType type, std::span<const Scalar> args);

/// Computes single elements of a kernel by walking its expressions: the reference for generated code.
/// Sums are kept in double precision. A failed `Checked` is refused; any other stray load is a bug.
class Interpreter {
 public:
  /// `inputs` holds the first element of each operand.
  Interpreter(const Kernel& kernel, std::span<const std::byte* const> inputs);

  Scalar element(std::span<const int64_t> indices);

 private:
  /// A stage's body with each distinct node once, so that shared nodes are computed once.
  struct Node {
    Expr expr;
    std::vector<int> args;
    std::vector<int64_t> indices;
    Scalar value;
    uint64_t computed_at = 0;
  };
  struct Frame {
    std::vector<Node> nodes;
    std::vector<int64_t> variables;
    std::vector<int64_t> reduced_extents;
    std::optional<size_t> recurs_along;  // among its axes
    uint64_t now = 0;
    std::map<std::vector<int64_t>, Scalar> known;
  };

  Scalar compute_stage(size_t position, std::span<const int64_t> indices);
  Scalar value_of(Frame& frame, int position);
  Scalar compute_node(Frame& frame, Node& node);

  const Kernel& kernel_;
  std::span<const std::byte* const> inputs_;
  std::vector<Frame> frames_;
};

/// Computes a kernel's whole output.
void interpret(const Kernel& kernel, std::span<const std::byte* const> inputs, std::byte* output);

/// Steps `indices` to the next point of `extents` in row-major order. False after the last.
bool next_point(std::span<int64_t> indices, std::span<const int64_t> extents);

}  // namespace sureshot::te
