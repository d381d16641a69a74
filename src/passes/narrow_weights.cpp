#include "passes/narrow_weights.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/constant.h"
#include "passes/halves.h"
#include "passes/weighted_sum.h"
#include "passes/whole_numbers.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// The values whose type is not also that of an output or a concatenation.
std::vector<bool> find_free_types(const Graph& graph) {
  std::vector<bool> is_free(graph.size(), true);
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

/// The large float32 weights and scales of products that may wait for memory, as they have a single row. A
/// float model of fixed sizes is no decoder, and keeps the code that its weights' type gives.
std::set<ValueId> find_streamed_weights(const Graph& graph) {
  constexpr int64_t kFewestElements = 4096;
  std::set<ValueId> streamed;
  if (graph.symbols.empty() && !graph.origin.is_quantized) return streamed;
  for (const Value& value : graph.values) {
    const std::optional<WeightedSum> layer = match_weighted_sum(graph, value);
    if (!layer || !layer->sizes_for_one_row(graph.symbols)) continue;
    for (const te::Expr& load : te::find_all(layer->weights, te::Op::Load)) {
      if (load.type() == DType::F32 && element_count(graph[load.id()].shape).value() >= kFewestElements)
        streamed.insert(load.id());
    }
  }
  return streamed;
}

std::map<ValueId, DType> find_exact_halves(const Graph& graph, std::span<const DType> types) {
  std::map<ValueId, DType> halves;
  if (types.empty()) return halves;
  for (const ValueId id : find_streamed_weights(graph)) {
    if (half_that_holds(graph[id])) continue;
    const auto type = std::ranges::find_if(types, [&](DType half) { return is_exact_in(graph[id], half); });
    if (type != types.end()) halves.emplace(id, *type);
  }
  return halves;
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
  const std::map<ValueId, DType> exact_halves = find_exact_halves(graph, allowed.if_exact);
  if (!allowed.round_to && exact_halves.empty() && std::ranges::none_of(graph.values, is_narrow))
    return graph;

  const std::vector<bool> is_free = find_free_types(graph);
  const std::vector<bool> is_weight = find_weights(graph);
  const std::vector<bool> is_exact = find_exact_operands(graph);
  const std::vector<bool> meets_dot =
      allowed.has_dot ? find_dot_operands(graph) : std::vector<bool>(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!is_free[id] || !(is_weight[id] || exact_halves.contains(id))) continue;
    const DType type = exact_halves.contains(id) ? exact_halves.at(id)
                                                 : type_for(graph[id], allowed, is_exact[id], meets_dot[id]);
    graph[id] = with_float_type(graph[id], type);
  }
  widen_loads(graph);
  return graph;
}

}  // namespace sureshot
