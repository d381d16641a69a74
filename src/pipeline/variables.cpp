#include "pipeline/variables.h"

#include <algorithm>

namespace sureshot {
namespace {

bool reads(const Value& value, ValueId input) {
  return value.node() != nullptr && std::ranges::count(value.node()->inputs, input) > 0;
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
  const auto is_used_later = [&](const Port& other) {
    return other.value == port.value && (!other.effect || other.effect->segment != effect.segment);
  };
  for (ValueId id = port.value; id < graph.size(); ++id) {
    if (segments[id] != effect.segment && reads(graph[id], port.value)) return false;
  }
  return std::ranges::none_of(nodes, needs_old_contents) &&
         std::ranges::none_of(graph.outputs, is_used_later);
}

}  // namespace sureshot
