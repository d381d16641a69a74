#pragma once

#include "frontend/attributes.h"
#include "frontend/operands.h"
#include "frontend/tensorflow/proto.h"
#include "ops/axes.h"

namespace sureshot::tensorflow {

using frontend::Integers;
using frontend::Results;
using frontend::Typed;

/// The element type that TensorFlow's `DataType` gives this number. Refuses one that Sureshot lacks, by name.
DType element_type(TypeProto type);

/// One node, as its converter sees it.
class Call : public frontend::Operands, public frontend::Attributes<AttrValue> {
 public:
  Call(const NodeDef& node, Operands operands, std::optional<Tensor> when);

  /// An attribute that names an element type.
  DType type(std::string_view name, DType otherwise);
  /// Input `i` as an axis of a tensor of this rank.
  int axis(size_t i, int rank) { return ops::resolve_axis(known_integer(i), rank); }
  /// In a branch that a run may not take, the bool that says whether it does. The node is computed anyway.
  const std::optional<Tensor>& when() const { return when_; }

 private:
  std::optional<Tensor> when_;
};

}  // namespace sureshot::tensorflow
