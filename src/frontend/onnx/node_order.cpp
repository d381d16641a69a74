#include "frontend/onnx/node_order.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"

namespace sureshot::onnx {
namespace {

using Nodes = std::vector<const NodeProto*>;
/// The node that computes each tensor; null for inputs and initializers.
using Producers = std::unordered_map<std::string_view, const NodeProto*>;

Producers find_producers(const GraphProto& graph) {
  Producers producers;
  const auto define = [&](std::string_view name, const NodeProto* node) {
    if (!name.empty() && !producers.emplace(name, node).second) refuse(R"("{}" is defined twice)", name);
  };
  for (const ValueInfoProto& input : graph.inputs) define(input.name, nullptr);
  for (const TensorProto& tensor : graph.initializers) producers.emplace(tensor.name, nullptr);
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view output : node.outputs) define(output, &node);
  }
  return producers;
}

/// The roots and all that they read, in post-order. The stack is explicit, as chains can be very long.
Nodes depth_first(const Nodes& roots, const Producers& producers) {
  struct Frame {
    const NodeProto* node;
    size_t next_input;
  };

  Nodes order;
  std::vector<Frame> stack;
  std::unordered_map<const NodeProto*, bool> is_finished;
  const auto enter = [&](const NodeProto* node) {
    if (node == nullptr) return;
    const auto [state, is_new] = is_finished.emplace(node, false);
    if (is_new) return stack.push_back({node, 0});
    if (!state->second) refuse(R"(the graph has a cycle through the node "{}")", label_of(*node));
  };

  for (const NodeProto* root : roots) {
    for (enter(root); !stack.empty();) {
      const NodeProto* node = stack.back().node;
      if (stack.back().next_input == node->inputs.size()) {
        is_finished[node] = true;
        order.push_back(node);
        stack.pop_back();
        continue;
      }
      const std::string_view input = node->inputs[stack.back().next_input++];
      if (input.empty()) continue;
      if (!producers.contains(input)) {
        refuse(R"(node "{}" ({}): nothing defines its input "{}")", label_of(*node), node->op_type, input);
      }
      enter(producers.at(input));
    }
  }
  return order;
}

}  // namespace

Nodes needed_nodes(const GraphProto& graph, std::span<const std::string_view> outputs) {
  const Producers producers = find_producers(graph);
  Nodes roots;
  for (const std::string_view output : outputs) {
    if (!producers.contains(output)) refuse(R"(the model has no tensor "{}" to give as an output)", output);
    roots.push_back(producers.at(output));
  }
  // The first walk finds the nodes. The second, from each in the file's order, moves only those that must
  // move.
  Nodes needed = depth_first(roots, producers);
  std::ranges::sort(needed);
  return depth_first(needed, producers);
}

}  // namespace sureshot::onnx
