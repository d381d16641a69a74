#pragma once

#include "frontend/attributes.h"
#include "frontend/onnx/proto.h"
#include "frontend/operands.h"
#include "ops/axes.h"
#include "ops/block_weights.h"

namespace sureshot::onnx {

using frontend::Integers;
using frontend::Results;
using frontend::Typed;

class Scope;

/// One node, as its converter sees it.
class Call : public frontend::Operands, public frontend::Attributes<AttributeProto> {
 public:
  Call(const NodeProto& node, std::vector<std::optional<Typed>> inputs, Scope& scope);

  int64_t opset() const;
  size_t output_count() const { return node_.outputs.size(); }
  bool has_output(size_t i) const { return i < output_count() && !node_.outputs[i].empty(); }

  /// Input i, if it is a constant of int4 or uint4. `input` would give its bytes.
  std::optional<ops::Packed> packed_input(size_t i);
  /// As `optional_input`, but such a constant becomes int8 or uint8.
  std::optional<Tensor> unpacked_input(size_t i);

  std::optional<Typed> tensor(std::string_view name);
  /// An attribute that names an element type. 0 stands for none.
  DType type(std::string_view name, DType otherwise);
  /// The attribute "axis", resolved for `x`.
  int axis(const Tensor& x, int64_t otherwise) {
    return ops::resolve_axis(integer("axis", otherwise), x.rank());
  }
  /// The attribute "axes", resolved for `x`, or else all of them.
  ops::Axes axes(const Tensor& x);

  /// An optional list that was the attribute `name` until, in `since`, it became input `i`.
  std::optional<Integers> moved_integers(std::string_view name, int64_t since, size_t i);

  /// Whether a tensor is one of the model's inputs that `--state` keeps.
  bool is_kept(const Tensor& x) const;
  /// Requires a cache to be as long as the earlier ones of its kind, if the file gives their lengths one
  /// name. Nothing else shows that they are equal, and only then can all layers share their kernels.
  void tie_cache_lengths(const Dim& length, int64_t kind);

  /// Adds a subgraph's nodes to the graph once more, and returns its outputs.
  std::vector<Typed> apply(const GraphProto& subgraph, const std::vector<Typed>& arguments);

 private:
  const NodeProto& node_;
  Scope& scope_;
};

}  // namespace sureshot::onnx
