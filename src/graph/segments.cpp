#include "graph/segments.h"

namespace sureshot {

std::vector<int> segments_of(const Graph& graph) {
  const std::vector<int> dominators = dominators_of(graph.script);
  std::vector<int> segments(graph.size(), -1);
  const auto need = [&](ValueId id, int segment) {
    int& own = segments[id];
    if (own < 0) own = segment;
    while (own != segment) {
      int& later = own > segment ? own : segment;
      later = dominators[later];
    }
  };
  const int last = static_cast<int>(dominators.size()) - 1;
  for (const Port& port : graph.outputs) need(port.value, port.effect ? port.effect->segment : last);
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node* node = graph[id].node();
    if (node == nullptr || segments[id] < 0) continue;
    for (const ValueId input : node->inputs) need(input, segments[id]);
  }
  return segments;
}

std::vector<std::vector<ValueId>> nodes_by_segment(const Graph& graph) {
  const std::vector<int> segments = segments_of(graph);
  std::vector<std::vector<ValueId>> nodes(dominators_of(graph.script).size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].node() != nullptr && segments[id] >= 0) nodes[segments[id]].push_back(id);
  }
  return nodes;
}

}  // namespace sureshot
