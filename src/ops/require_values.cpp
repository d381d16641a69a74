#include "ops/require_values.h"

#include "graph/control.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Op;

/// False if the condition is no comparison of formulas.
bool require_of_formulas(Builder& builder, const Expr& condition, const std::string& reason) {
  const Op op = condition.op();
  if ((op != Op::Less && op != Op::LessEqual && op != Op::Equal) || condition.arg(0).type() != DType::I64)
    return false;
  const std::optional<Dim> a = builder.formula_for(condition.arg(0));
  const std::optional<Dim> b = builder.formula_for(condition.arg(1));
  if (!a || !b) return false;
  if (op == Op::Equal) {
    builder.require_equal(*a, *b, reason);
  } else {
    builder.require_at_most(op == Op::Less ? *a + 1 : *a, *b, reason);
  }
  return true;
}

}  // namespace

void require_that(Builder& builder, const Expr& condition, const std::string& reason) {
  std::vector<Expr> others;
  for (const Expr& part : te::conjuncts(te::simplify(condition, {}))) {
    if (part != te::boolean(true) && !require_of_formulas(builder, part, reason)) others.push_back(part);
  }
  if (others.empty()) return;
  const Tensor holds = builder.compute({}, [&](const te::Indices&) { return te::conjunction(others); });
  require_truth(builder, truth_of(holds), true, reason);
}

void require_something_to_read(Builder& builder, const Expr& extent, const Shape& readers,
                               const std::string& reason) {
  Dim needed = 1;
  for (const Dim& size : readers) needed = lesser(needed, size);
  require_that(builder, Expr(needed) <= extent, reason);
}

Dim size_within(Builder& builder, const Expr& value, const Dim& most, const std::string& reason) {
  require_that(builder, value >= 0 && value <= most, reason);
  return builder.size_from(value, most);
}

Expr within_reach(const Expr& value) {
  constexpr int64_t kReach = 4 * Dim::kBeyondMemory;
  return te::simplify(clamp(value, -kReach, kReach), {});
}

std::string describe(Builder& builder, const Expr& value) {
  const std::optional<Dim> formula = builder.formula_for(value);
  return formula ? to_string(*formula) : "?";
}

}  // namespace sureshot::ops
