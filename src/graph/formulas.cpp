#include "graph/formulas.h"

#include "te/interpreter.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;

std::optional<Formulas> evaluate_formulas(const Graph& graph, const Node& node,
                                          std::span<const Formulas> operands) {
  constexpr int kMostNodes = 32;
  const te::Stage& stage = node.program.stages.back();
  const auto fetch = [&](const Expr& load) {
    if (load.op() != te::Op::Load) return load;
    const Formulas& elements = operands[load.id()];
    const Expr flat = te::flat_index(load.args(), graph[node.inputs[load.id()]].shape);
    const int64_t position = te::simplify(flat, {}).as_integer().value_or(-1);
    return position >= 0 && position < std::ssize(elements) ? elements[position] : load;
  };

  const std::vector<int64_t> extents = values_of(node.program.extents);
  const int64_t terms = element_count(node.program.extents_of(stage.reduced)).value();
  std::vector<int64_t> point(extents.size());
  Formulas results;
  for (int64_t step = 0; step == 0 || te::next_point(point, extents); ++step) {
    te::Substitution at;
    for (int axis = 0; axis < point.size(); ++axis) at.emplace(axis, point[axis]);
    Expr element = te::simplify(te::rewrite(te::substitute(stage.body, at), fetch), {});
    if (step % terms == 0) results.emplace_back();
    if (step % terms > 0) element = te::combine(stage.reducer, results.back(), element);
    if (const std::optional<Dim> formula = te::as_dim(element)) element = te::cast(element.type(), *formula);
    results.back() = te::simplify(element, {});
    if (results.back().varies() || te::count_nodes(results.back()) > kMostNodes ||
        !te::find_all(results.back(), te::Op::Checked).empty())
      return std::nullopt;
  }
  return results;
}

Expr formula_at(std::span<const Expr> formulas, const Expr& position) {
  if (formulas.size() == 1) return formulas.front();
  const int64_t half = std::ssize(formulas) / 2;
  return select(position < half, formula_at(formulas.first(half), position),
                formula_at(formulas.subspan(half), position - half));
}

}  // namespace sureshot
