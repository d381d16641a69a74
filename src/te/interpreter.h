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
  /// A procedure may leave elements of its result unassigned. They are zeros here, and anything elsewhere.
  bool defines(std::span<const int64_t> indices);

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
    uint64_t now = 0;
    std::map<std::vector<int64_t>, Scalar> known;
  };

  Scalar compute_stage(size_t position, std::span<const int64_t> indices);
  Scalar value_of(Frame& frame, int position);
  Scalar compute_node(Frame& frame, Node& node);

  // For a procedure.
  using Cell = std::optional<Scalar>;
  Cell& result_at(std::span<const int64_t> indices);
  Cell& cell_of(Frame& frame, Node& place);
  void run_lines(Frame& frame);
  void execute(Frame& frame, int position);

  const Kernel& kernel_;
  std::span<const std::byte* const> inputs_;
  std::vector<Frame> frames_;
  std::vector<Cell> results_;
  std::map<int, std::vector<Cell>> locals_;
};

/// Computes a kernel's whole output.
void interpret(const Kernel& kernel, std::span<const std::byte* const> inputs, std::byte* output);

/// Steps `indices` to the next point of `extents` in row-major order. False after the last.
bool next_point(std::span<int64_t> indices, std::span<const int64_t> extents);

}  // namespace sureshot::te
