#include "frontend/onnx/unsupported.h"

#include "frontend/onnx/control_call.h"
#include "frontend/onnx/converters.h"

namespace sureshot::onnx {

std::string full_name_of(const NodeProto& node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

frontend::Unsupported UnsupportedFinder::inside(const NodeProto& outermost) {
  std::vector<const GraphProto*> graphs;
  const auto enter = [&](const NodeProto& node) {
    for (const AttributeProto& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<GraphAttribute>(&attribute.value))
        graphs.push_back(subgraph->get());
    }
    const FunctionProto* function = function_of_(node);
    if (function != nullptr && seen_.insert(function).second) graphs.push_back(&function->body);
  };
  frontend::Unsupported found;
  for (enter(outermost); !graphs.empty();) {
    const GraphProto& graph = *graphs.back();
    graphs.pop_back();
    for (const NodeProto& node : graph.nodes) {
      if (function_of_(node) == nullptr && find_converter(node) == nullptr &&
          find_control_converter(node) == nullptr)
        found[full_name_of(node)].emplace_back(label_of(node));
      enter(node);
    }
  }
  return found;
}

}  // namespace sureshot::onnx
