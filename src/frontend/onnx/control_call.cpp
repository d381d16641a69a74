#include "frontend/onnx/control_call.h"

#include "frontend/onnx/scope.h"

namespace sureshot::onnx {

ControlCall::ControlCall(const NodeProto& node, OptionalObjects inputs, Scope& scope)
    : Call(node, frontend::tensors_among(inputs), scope),
      node_(node),
      inputs_(std::move(inputs)),
      scope_(scope) {}

const Object& ControlCall::object(size_t i) {
  if (i >= inputs_.size() || !inputs_[i]) refuse("its input {} is missing", i);
  if (!optional_input(i)) sequences_read_.insert(i);
  return inputs_[i].value();
}

Objects ControlCall::objects(size_t first) {
  Objects all;
  for (size_t i = first; i < inputs_.size(); ++i) all.push_back(object(i));
  return all;
}

const Sequence& ControlCall::sequence(size_t i) {
  return as_sequence(object(i), fmt::format("its input {}", i));
}

void ControlCall::conclude() const {
  Operands::conclude(Tensors());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] && !sequences_read_.contains(i))
      as_tensor(inputs_[i].value(), fmt::format("its input {}", i));
  }
}

Objects ControlCall::apply(const GraphProto& subgraph, const Objects& arguments) {
  return scope_.apply(node_, subgraph, arguments);
}

frontend::Chooser& ControlCall::chooser() const { return scope_.shared().chooser; }

frontend::Yield ControlCall::iterate(const frontend::Iteration& loop) const {
  return frontend::iterate(builder(), scope_.shared().guesses, loop);
}

const ControlConverter* find_control_converter(const NodeProto& node) {
  for (const auto family : {subgraph_converters(), sequence_converters()}) {
    for (const ControlConverter& converter : family) {
      if (converter.op_type == node.op_type && node.domain.empty()) return &converter;
    }
  }
  return nullptr;
}

}  // namespace sureshot::onnx
