#include "passes/narrow_weights.h"

#include <algorithm>

#include "graph/constant.h"
#include "passes/halves.h"
#include "passes/weighted_sum.h"
#include "passes/whole_numbers.h"

namespace sureshot {
namespace {

/// The weights, but for those whose type is also that of an output or a concatenation.
std::vector<bool> find_free_weights(const Graph& graph) {
  std::vector<bool> is_free = find_weights(graph);
  for (const Port& port : graph.outputs) is_free[port.value] = false;
  for (const Value& value : graph.values) {
    if (value.node() == nullptr || !value.node()->joins_along) continue;
    for (const ValueId part : value.node()->inputs) is_free[part] = false;
  }
  return is_free;
}

std::vector<bool> find_exact_operands(const Graph& graph) {
  const WholeNumbers whole(graph);
  std::vector<bool> is_exact(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    if (node == nullptr || !(whole.is_whole(id) || whole.has_exact_sum(id) || needs_exact_operands(*node)))
      continue;
    for (const ValueId input : node->inputs) is_exact[input] = true;
  }
  return is_exact;
}

std::vector<bool> find_dot_operands(const Graph& graph) {
  std::vector<bool> is_operand(graph.size());
  for (const Value& value : graph.values) {
    const std::optional<WeightedSum> layer = match_weighted_sum(graph, value);
    if (layer && layer->weights.op() == te::Op::Load) is_operand[layer->weights.id()] = true;
  }
  return is_operand;
}

DType type_for(const Value& weights, const Narrowing& allowed, bool is_exact, bool meets_dot) {
  const std::optional<DType> given = half_that_holds(weights);
  // A file's bfloat16 is both exact and what a CPU's products take, so it never becomes float16.
  const bool rounds = allowed.round_to && !is_exact && given != allowed.round_to && given != DType::BF16;
  if (rounds && allowed.finer && !meets_dot && fits_half(weights, *allowed.finer)) return *allowed.finer;
  if (rounds && fits_half(weights, *allowed.round_to)) return *allowed.round_to;
  return given == DType::F16 && !allowed.keeps_float16 ? DType::F32 : given.value_or(DType::F32);
}

}  // namespace

Graph narrow_weights(Graph graph, const Narrowing& allowed) {
  const auto is_narrow = [](const Value& value) {
    return value.constant() != nullptr && half_that_holds(value);
  };
  if (!allowed.round_to && std::ranges::none_of(graph.values, is_narrow)) return graph;

  const std::vector<bool> is_weight = find_free_weights(graph);
  const std::vector<bool> is_exact = find_exact_operands(graph);
  const std::vector<bool> meets_dot =
      allowed.has_dot ? find_dot_operands(graph) : std::vector<bool>(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (is_weight[id])
      graph[id] = with_float_type(graph[id], type_for(graph[id], allowed, is_exact[id], meets_dot[id]));
  }
  widen_loads(graph);
  return graph;
}

}  // namespace sureshot
