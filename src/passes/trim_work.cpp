#include "passes/trim_work.h"

#include <algorithm>
#include <numeric>

#include "graph/operands.h"
#include "passes/prune.h"
#include "support/arithmetic.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

void drop_idle_taps(Node& node) {
  constexpr int64_t kMostTaps = 64;
  te::Program& program = node.program;
  te::Stage& stage = program.stages.front();
  if (stage.reduced.empty() || stage.body.op() != te::Op::Guard ||
      stage.body.arg(2) != te::identity_of(stage.reducer, stage.body.type()))
    return;

  const Expr inside = stage.body.arg(0);
  const te::Ranges all = te::ranges_of(program.extents);
  te::Substitution shifts;
  for (const int axis : stage.reduced) {
    Interval used = all.at(axis);
    if (used.max >= kMostTaps || !program.extents[axis].is_constant() || !te::depends_on(inside, axis))
      continue;
    const auto is_idle = [&](int64_t tap) {
      return te::simplify(te::substitute(inside, {{axis, tap}}), all) == te::boolean(false);
    };
    while (used.min < used.max && is_idle(used.min)) ++used.min;
    while (used.min < used.max && is_idle(used.max)) --used.max;
    if (used == all.at(axis)) continue;
    program.extents[axis] = used.max - used.min + 1;
    shifts.emplace(axis, te::var(axis) + used.min);
  }
  if (shifts.empty()) return;
  stage.body = te::substitute(stage.body, shifts);
  node = node_over_operands(te::simplify(program_over_values(node)), node.sources);
}

/// The indices `first`, `first + step` and so on.
struct Comb {
  int64_t first = 0;
  int64_t step = 0;
};

Comb comb_of(std::span<const Expr> loads, size_t axis) {
  const int64_t anchor = te::linearize(loads.front().arg(axis)).constant;
  int64_t step = 0;
  for (const Expr& load : loads) {
    const te::Linear index = te::linearize(load.arg(axis));
    step = std::gcd(step, index.constant - anchor);
    for (const te::Linear::Term& term : index.terms) step = std::gcd(step, term.coefficient);
  }
  return step > 1 ? Comb{floor_mod(anchor, step), step} : Comb{0, 1};
}

void drop_skipped_elements(Graph& graph, ValueId id, std::span<const ValueId> readers) {
  std::vector<Expr> loads;
  for (const ValueId reader : readers) {
    const Node& node = *graph[reader].node();
    for (const Expr& load : te::find_all(node.program.stages.front().body, te::Op::Load)) {
      if (node.inputs[load.id()] == id) loads.push_back(load);
    }
  }
  if (loads.empty()) return;

  Value& value = graph[id];
  te::Program& program = value.node()->program;
  te::Stage& stage = program.stages.front();
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    const Comb comb = comb_of(loads, axis);
    if (comb.step == 1 || !never_exceeds(comb.first + 1, value.shape[axis])) continue;
    const int variable = stage.axes[axis];
    value.shape[axis] = program.extents[variable] = ceil_div(value.shape[axis] - comb.first, comb.step);
    stage.body =
        te::simplify(te::substitute(stage.body, {{variable, te::var(variable) * comb.step + comb.first}}),
                     te::ranges_of(program.extents));
    for (const ValueId reader : readers) {
      Node& node = *graph[reader].node();
      node.program = te::simplify(rewrite_loads(node.program, [&](const Expr& load) {
        if (node.inputs[load.id()] != id) return load;
        te::Linear index = te::linearize(load.arg(axis) - comb.first);
        index.constant /= comb.step;
        for (te::Linear::Term& term : index.terms) term.coefficient /= comb.step;
        te::Indices at(load.args().begin(), load.args().end());
        at[axis] = index.to_expr();
        return load.with_args(at);
      }));
    }
  }
}

}  // namespace

Graph trim_work(Graph graph) {
  std::vector<std::vector<ValueId>> readers(graph.size());
  std::vector<bool> is_whole(graph.size());
  for (const Port& port : graph.outputs) is_whole[port.value] = true;

  // From the outputs back, so that a node that has lost elements may in turn skip some of its inputs'.
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    Node* node = graph[id].node();
    if (node == nullptr) continue;
    if (!node->joins_along && !node->program.is_procedure()) {
      drop_idle_taps(*node);
      if (!is_whole[id] && !readers[id].empty()) drop_skipped_elements(graph, id, readers[id]);
    }
    for (const ValueId input : node->inputs) {
      readers[input].push_back(id);
      is_whole[input] = is_whole[input] || node->joins_along;
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
