#include "pipeline/variables.h"

#include <algorithm>
#include <set>

namespace sureshot {
namespace {

bool reads(const Value& value, ValueId input) {
  return value.node() != nullptr && std::ranges::count(value.node()->inputs, input) > 0;
}

/// Whether a value, or a part that may be computed inside it, is needed after its segment.
bool outlasts(const Graph& graph, std::span<const int> segments, ValueId value, int segment) {
  std::set<ValueId> inside;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    const Node* node = graph[id].node();
    if (node == nullptr || segments[id] != segment || !inside.insert(id).second) continue;
    if (node->joins_along) pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  const auto is_inside = [&](ValueId id) { return inside.contains(id); };
  for (ValueId id = *inside.begin(); id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    if (node != nullptr && segments[id] != segment && std::ranges::any_of(node->inputs, is_inside))
      return true;
  }
  return std::ranges::any_of(graph.outputs, [&](const Port& port) {
    return is_inside(port.value) && (!port.effect || port.effect->segment != segment);
  });
}

}  // namespace

std::map<ValueId, Dim> bytes_of_variables(const Graph& graph) {
  std::map<ValueId, Dim> sizes;
  for (const Port& port : graph.outputs) {
    if (!port.effect || !port.effect->variable) continue;
    const auto& [segment, symbol, variable, row] = *port.effect;
    const Value& value = graph[port.value];
    Dim bytes = element_count(value.shape) * size_of(value.type);
    if (row) {
      const Dim& rows = graph[variable.value()].shape.front();
      bytes = bytes * (rows == *row ? rows + 1 : rows);
    }
    const auto [entry, is_new] = sizes.try_emplace(variable.value(), bytes);
    if (!is_new) entry->second = greater(entry->second, bytes);
  }
  return sizes;
}

bool can_compute_in_variable(const Graph& graph, std::span<const int> segments,
                             std::span<const ValueId> nodes, const Port& port) {
  const Effect& effect = port.effect.value();
  const Node* node = graph[port.value].node();
  if (node == nullptr || segments[port.value] != effect.segment) return false;
  const auto needs_old_contents = [&](ValueId id) {  // the parts of a concatenation are written before it
    return (id >= port.value || node->joins_along) && reads(graph[id], effect.variable.value());
  };
  return std::ranges::none_of(nodes, needs_old_contents) &&
         !outlasts(graph, segments, port.value, effect.segment);
}

}  // namespace sureshot
