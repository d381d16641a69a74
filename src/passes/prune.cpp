#include "passes/prune.h"

#include <algorithm>
#include <map>

namespace sureshot {
namespace {

/// An assignment is needed only if its variable is, and a loop's invariant only if something reads it.
std::vector<bool> find_needed(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  std::vector<ValueId> pending;
  std::map<ValueId, std::vector<ValueId>> assigned;
  for (const Port& port : graph.outputs) {
    if (!port.effect || port.effect->symbol) {
      pending.push_back(port.value);
    } else if (port.effect->variable) {
      assigned[*port.effect->variable].push_back(port.value);
    }
  }
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (needed[id]) continue;
    needed[id] = true;
    if (const Node* node = graph[id].node()) std::ranges::copy(node->inputs, std::back_inserter(pending));
    if (graph[id].is_variable()) std::ranges::copy(assigned[id], std::back_inserter(pending));
  }
  return needed;
}

}  // namespace

Graph prune(Graph graph, std::span<const ValueId> first) {
  const std::vector<bool> needed = find_needed(graph);
  Graph pruned{{}, graph.inputs, graph.outputs, graph.origin, graph.symbols, graph.script};
  std::erase_if(pruned.outputs, [&](const Port& port) {
    return port.effect && !needed[port.effect->variable.value_or(port.value)];
  });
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
      for (ValueId& input : inputs) input = keep(input);
      keep(stack.back());
      stack.pop_back();
    }
  };

  for (Port& port : pruned.inputs) port.value = keep(port.value);
  for (const ValueId id : first) keep_with_inputs(id);
  for (ValueId id = 0; id < graph.size(); ++id) keep_with_inputs(id);
  for (Port& port : pruned.outputs) {
    port.value = keep(port.value);
    if (port.effect && port.effect->variable) port.effect->variable = keep(*port.effect->variable);
  }
  return pruned;
}

}  // namespace sureshot
