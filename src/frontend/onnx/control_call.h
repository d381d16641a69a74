#pragma once

#include "frontend/choose.h"
#include "frontend/iterate.h"
#include "frontend/onnx/call.h"

namespace sureshot::onnx {

using frontend::Object;
using frontend::Objects;
using frontend::Sequence;
using OptionalObjects = std::vector<std::optional<Object>>;

/// A node that has subgraphs, or that takes or gives sequences. To `Call`, a sequence is an input left out.
class ControlCall : public Call {
 public:
  ControlCall(const NodeProto& node, OptionalObjects inputs, Scope& scope);

  /// The inputs from `first` on.
  Objects objects(size_t first);
  const Sequence& sequence(size_t i);
  /// Refuses an input that was not read.
  void conclude() const;

  /// Adds a subgraph's nodes to the graph once more, and returns its outputs.
  Objects apply(const GraphProto& subgraph, const Objects& arguments);
  frontend::Chooser& chooser() const;
  frontend::Yield iterate(const frontend::Iteration& loop) const;

 private:
  const Object& object(size_t i);

  const NodeProto& node_;
  OptionalObjects inputs_;
  Scope& scope_;
  std::set<size_t> sequences_read_;
};

struct ControlConverter {
  std::string_view op_type;
  Objects (*convert)(ControlCall& node);
};

/// Null if the node is of another kind.
const ControlConverter* find_control_converter(const NodeProto& node);

std::span<const ControlConverter> subgraph_converters();
std::span<const ControlConverter> sequence_converters();

}  // namespace sureshot::onnx
