#include "passes/store_halves.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/constant.h"
#include "passes/halves.h"
#include "passes/whole_numbers.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

constexpr double kLargestHalf = 65504;

bool is_map(const Node& node) {
  return std::ranges::all_of(node.program.stages,
                             [](const te::Stage& stage) { return stage.reduced.empty(); });
}

/// Whether an expression brings in numbers that half may not hold: a mask's, or integers.
bool is_wide(const Expr& expr) {
  if (expr.op() == Op::Const)
    return std::isfinite(expr.value().real) && std::abs(expr.value().real) > kLargestHalf;
  return expr.op() == Op::Cast && is_float(expr.type()) && !is_float(expr.arg(0).type()) &&
         expr.arg(0).type() != DType::Bool;
}

std::vector<bool> choose_halves(const Graph& graph) {
  std::vector<bool> is_half = find_weights(graph);
  const WholeNumbers whole(graph);
  std::vector<bool> wide(graph.size());  // it may hold numbers that half does not; maps pass that on
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    const Node* node = value.node();
    if (value.constant() != nullptr) wide[id] = value.type == DType::F32 && !fits_half(value, DType::F16);
    if (value.is_variable() || (node != nullptr && node->program.is_procedure())) wide[id] = true;
    if (node != nullptr && is_map(*node))
      wide[id] = has_expression(*node, is_wide) ||
                 std::ranges::any_of(node->inputs, [&](ValueId input) { return bool(wide[input]); });
    if (node != nullptr && whole.is_whole(id)) wide[id] = true;
    is_half[id] = value.type == DType::F32 && !wide[id] && (node != nullptr || is_half[id]);
    if (node == nullptr || !needs_exact_operands(*node)) continue;
    for (const ValueId input : node->inputs) is_half[input] = false;
  }
  for (const Port& port : graph.outputs) is_half[port.value] = false;

  // A concatenation and its parts share memory, so they share a type.
  for (bool changed = true; std::exchange(changed, false);) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      const Node* node = graph[id].node();
      if (node == nullptr || !node->joins_along) continue;
      for (const ValueId part : node->inputs) {
        if (is_half[part] == is_half[id]) continue;
        is_half[part] = is_half[id] = false;
        changed = true;
      }
    }
  }
  return is_half;
}

void round_result(te::Program& program) {
  te::Stage& last = program.stages.back();
  if (last.reducer == te::Reducer::None) {
    last.body = te::cast(DType::F16, last.body);
    return;
  }
  const te::Expr total =
      te::read(static_cast<int>(program.stages.size()) - 1, DType::F32, te::as_indices(last.axes));
  program.stages.push_back({last.axes, {}, te::Reducer::None, te::cast(DType::F16, total)});
}

}  // namespace

Graph store_halves(Graph graph) {
  const std::vector<bool> is_half = choose_halves(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!is_half[id]) continue;
    Value& value = graph[id];
    if (Node* node = value.node()) {
      value.type = DType::F16;
      round_result(node->program);
    } else {
      value = with_float_type(value, DType::F16);
    }
  }
  widen_loads(graph);
  return graph;
}

}  // namespace sureshot
