#include "schedule/cpu/interior.h"

#include <algorithm>

#include "te/bounds.h"
#include "te/linear.h"

namespace sureshot::cpu {
namespace {

using te::Expr;

/// The condition `step * axis + rest >= 0`.
struct Edge {
  int64_t step = 0;
  Expr rest;  // a formula
};

/// What makes a condition hold for every tap, if it is linear in the axis and the taps, and has nothing else.
std::optional<Edge> edge_of(const Expr& condition, const te::Program& program, const te::Pointwise& form,
                            int axis) {
  const bool is_strict = condition.op() == te::Op::Less;
  if (!is_strict && condition.op() != te::Op::LessEqual) return std::nullopt;
  if (condition.arg(0).type() != DType::I64) return std::nullopt;
  const Expr slack = condition.arg(1) - condition.arg(0) - (is_strict ? 1 : 0);
  if (!te::linearize(slack).is_affine() || !te::bounds_of(slack, te::ranges_of(program.extents)))
    return std::nullopt;

  Edge edge{te::stride_along(slack, axis).value_or(0), te::substitute(slack, {{axis, 0}})};
  for (const int tap : form.reduced) {
    if (!te::depends_on(edge.rest, tap)) continue;
    const Expr last = program.extents[tap] - 1;
    edge.rest = min(te::substitute(edge.rest, {{tap, 0}}), te::substitute(edge.rest, {{tap, last}}));
  }
  return edge.step != 0 && !edge.rest.varies() ? std::optional(edge) : std::nullopt;
}

}  // namespace

Interior interior_of(const te::Program& program, const te::Pointwise& form, int axis) {
  const Expr extent = program.extents[axis];
  Expr begin = 0;
  Expr end = extent;
  std::vector<Expr> others;
  for (const Expr& condition : te::conjuncts(form.inside)) {
    const std::optional<Edge> edge = edge_of(condition, program, form, axis);
    if (!edge) {
      others.push_back(condition);
    } else if (edge->step > 0) {
      begin = max(begin, -floor_div(edge->rest, edge->step));
    } else {
      end = min(end, floor_div(edge->rest, -edge->step) + 1);
    }
  }
  return {min(begin, extent), max(end, 0), te::conjunction(others)};
}

}  // namespace sureshot::cpu
