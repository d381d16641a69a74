#include "passes/prune.h"

namespace sureshot {

Graph prune(Graph graph) {
  std::vector<bool> needed(graph.size());
  for (const Port& port : graph.outputs) needed[port.value] = true;
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    if (const Node* node = graph[id].node(); node != nullptr && needed[id]) {
      for (const ValueId input : node->inputs) needed[input] = true;
    }
  }

  Graph pruned{{}, graph.inputs, graph.outputs, graph.name};
  std::vector<std::optional<ValueId>> renamed(graph.size());
  const auto keep = [&](ValueId id) {
    if (!renamed[id]) renamed[id] = pruned.add(std::move(graph[id]));
    return *renamed[id];
  };
  for (Port& port : pruned.inputs) port.value = keep(port.value);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (Node* node = graph[id].node(); node != nullptr && needed[id]) {
      for (ValueId& input : node->inputs) input = keep(input);
      keep(id);
    }
  }
  for (Port& port : pruned.outputs) port.value = keep(port.value);
  return pruned;
}

}  // namespace sureshot
