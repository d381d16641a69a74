#include "passes/prune.h"

#include <algorithm>

#include "te/symbols.h"

namespace sureshot {
namespace {

std::vector<bool> find_needed(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  std::vector<ValueId> pending;
  for (const Port& port : graph.outputs) pending.push_back(port.value);
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (const Node* node = graph[id].node(); node != nullptr && !needed[id])
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    needed[id] = true;
  }
  return needed;
}

/// The values that set the symbols which a node uses.
std::vector<ValueId> setters_for(const Graph& graph, const Node& node) {
  std::vector<ValueId> setters;
  if (!graph.outputs.back().symbol) return setters;
  const std::set<int> used = te::symbols_in(node.program);
  for (const Port& port : graph.outputs) {
    if (used.contains(port.symbol.value_or(-1))) setters.push_back(port.value);
  }
  return setters;
}

}  // namespace

Graph prune(Graph graph, std::span<const ValueId> first) {
  const std::vector<bool> needed = find_needed(graph);
  Graph pruned{{}, graph.inputs, graph.outputs, graph.origin, graph.symbols};
  std::vector<std::optional<ValueId>> renamed(graph.size());
  const auto keep = [&](ValueId id) {
    if (!renamed[id]) renamed[id] = pruned.add(std::move(graph[id]));
    return *renamed[id];
  };
  const auto is_waiting = [&](ValueId id) { return !renamed[id] && graph[id].node() != nullptr; };

  const auto keep_with_inputs = [&](ValueId id) {
    for (std::vector<ValueId> stack(needed[id] && is_waiting(id) ? 1 : 0, id); !stack.empty();) {
      std::vector<ValueId>& inputs = graph[stack.back()].node()->inputs;
      if (const auto waiting = std::ranges::find_if(inputs, is_waiting); waiting != inputs.end()) {
        stack.push_back(*waiting);
        continue;
      }
      const std::vector<ValueId> setters = setters_for(graph, *graph[stack.back()].node());
      if (const auto waiting = std::ranges::find_if(setters, is_waiting); waiting != setters.end()) {
        stack.push_back(*waiting);
        continue;
      }
      for (ValueId& input : inputs) input = keep(input);
      keep(stack.back());
      stack.pop_back();
    }
  };

  for (Port& port : pruned.inputs) port.value = keep(port.value);
  for (const ValueId id : first) keep_with_inputs(id);
  for (ValueId id = 0; id < graph.size(); ++id) keep_with_inputs(id);
  for (Port& port : pruned.outputs) port.value = keep(port.value);
  return pruned;
}

}  // namespace sureshot
