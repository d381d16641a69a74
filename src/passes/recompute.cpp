#include "passes/recompute.h"

#include <algorithm>

#include "graph/operands.h"
#include "graph/segments.h"
#include "passes/prune.h"
#include "passes/splice.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// Computing this many elements takes less time than a step's barrier on many cores, or a launch on a GPU.
constexpr int64_t kMostElements = 4096;

bool is_tiny_map(const Value& value) {
  const Node* node = value.node();
  return node != nullptr && !node->joins_along && is_map(*node) &&
         element_count(value.shape).range().max <= kMostElements;
}

bool reads_elementwise(const Graph& graph, const Node& reader, ValueId input) {
  const te::Program program = program_over_values(reader);
  return std::ranges::all_of(te::find_all(program.stages[0].body, te::Op::Load), [&](const te::Expr& load) {
    return load.id() != input || is_elementwise(program, load, graph[input]);
  });
}

}  // namespace

Graph recompute(Graph graph) {
  std::vector<int> waves(graph.size());  // the earliest step in which each value could be computed
  std::vector<bool> has_grown(graph.size());
  const std::vector<int> segments = segments_of(graph);
  const auto wave_of = [&](ValueId input) { return waves[input]; };
  for (ValueId id = 0; id < graph.size(); ++id) {
    Node* node = graph[id].node();
    if (node == nullptr || node->inputs.empty()) continue;
    const ValueId latest = std::ranges::max(node->inputs, {}, wave_of);
    waves[id] = waves[latest] + (node->joins_along ? 0 : 1);
    if (!is_tiny_map(graph[id]) || !is_tiny_map(graph[latest]) || has_grown[latest] ||
        segments[latest] != segments[id] || std::ranges::count(node->inputs, waves[latest], wave_of) > 1 ||
        !reads_elementwise(graph, *node, latest))
      continue;

    if (Node grown = inline_into(*node, latest, *graph[latest].node()); is_small(grown)) {
      *node = std::move(grown);
      has_grown[id] = true;
      --waves[id];
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
