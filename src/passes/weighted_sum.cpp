#include "passes/weighted_sum.h"

#include <algorithm>

#include "graph/operands.h"
#include "passes/new_values.h"
#include "te/forms.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;

bool WeightedSum::runs_along_sum(const Expr& expr) const {
  return std::ranges::any_of(sum().reduced, [&](int axis) { return te::depends_on(expr, axis); });
}

std::vector<int> WeightedSum::axes_of(const Expr& expr) const {
  std::vector<int> axes;
  for (const int position : value.order) {
    const int axis = program.stages.back().axes[position];
    if (te::depends_on(expr, axis)) axes.push_back(axis);
  }
  return axes;
}

std::optional<std::vector<int64_t>> WeightedSum::sizes_for_one_row(std::span<const Symbol> symbols) const {
  std::vector<int> axes = sum().axes;
  std::erase_if(axes, [&](int axis) { return te::depends_on(weights, axis); });
  const Dim rows = element_count(program.extents_of(axes));

  std::vector<int64_t> sizes;
  for (const Symbol& symbol : symbols) sizes.push_back(symbol.typical());
  int large = 0;
  for (const int index : symbols_in(rows)) {
    large += sizes[index] > 1 ? 1 : 0;
    sizes[index] = std::max<int64_t>(symbols[index].range.min, 1);
  }
  const bool is_likely = sum().reduced.size() == 1 && large <= 1 && rows.evaluate(sizes) == 1;
  return is_likely ? std::optional(sizes) : std::nullopt;
}

Expr WeightedSum::padded(const Expr& term) const { return guard(inside, term, te::constant(term.type(), 0)); }

Value WeightedSum::with_term(const Expr& term, const std::function<Expr(const Expr&)>& finish) const {
  te::Program changed = program;
  changed.stages.front().body = term;
  const Expr total = te::read(0, term.type(), te::as_indices(sum().axes));
  const Expr old_total = finish(total);
  for (te::Stage& stage : std::span(changed.stages).subspan(1)) {
    stage.body = te::rewrite(stage.body, [&](const Expr& node) {
      return node.op() == Op::Read && node.id() == 0 ? old_total : node;
    });
  }
  if (changed.stages.size() == 1 && old_total != total)
    changed.stages.push_back({.axes = sum().axes, .body = old_total});
  return value_like(value, std::move(changed));
}

std::optional<WeightedSum> match_weighted_sum(const Graph& graph, const Value& value) {
  const Node* node = value.node();
  if (node == nullptr || node->program.stages.front().reducer != te::Reducer::Sum) return std::nullopt;
  WeightedSum layer{value, program_over_values(*node)};
  Expr term = layer.sum().body;
  if (term.op() == Op::Guard && term.arg(2) == te::constant(term.type(), 0)) {
    layer.inside = term.arg(0);
    term = layer.sum().body.arg(1);
  }
  const auto reduces = [](const te::Stage& stage) { return stage.reducer != te::Reducer::None; };
  if (term.op() != Op::Mul || term.type() == DType::F64 ||
      std::ranges::count_if(layer.program.stages, reduces) > 1 ||
      !is_fixed(layer.program.extents_of(layer.sum().reduced)))
    return std::nullopt;

  const auto is_constant = [&](const Expr& factor) {
    const std::vector<Expr> loads = te::find_all(factor, Op::Load);
    return !loads.empty() && !factor.has_symbols() && std::ranges::all_of(loads, [&](const Expr& load) {
      return graph[load.id()].constant() != nullptr;
    });
  };
  const int side = is_constant(term.arg(1)) ? 1 : 0;
  layer.weights = term.arg(side);
  layer.data = term.arg(1 - side);
  if (!is_constant(layer.weights) || is_constant(layer.data) ||
      !te::match_contraction(flat_kernel(graph, value)))
    return std::nullopt;
  return layer;
}

}  // namespace sureshot
