#include "frontend/expressions/confine.h"

#include <algorithm>
#include <unordered_map>

#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::expressions {
namespace {

using te::Expr;
using te::Op;

/// Indices that are known not to be negative.
using Facts = std::vector<Expr>;

void add_facts(const Expr& condition, bool holds, Facts& facts) {
  const Op op = condition.op();
  if (op == Op::Not) return add_facts(condition.arg(0), !holds, facts);
  if (op == (holds ? Op::And : Op::Or)) {
    for (const Expr& part : condition.args()) add_facts(part, holds, facts);
  }
  if ((op != Op::Less && op != Op::LessEqual) || condition.arg(0).type() != DType::I64) return;
  const Expr room = condition.arg(1) - condition.arg(0) - (op == Op::Less ? 1 : 0);
  facts.push_back(holds ? room : -1 - room);
}

/// For the expressions under one set of guards.
class Confiner {
 public:
  Confiner(te::Ranges ranges, const std::function<Tensor(int)>& tensor_of, Facts facts)
      : ranges_(std::move(ranges)), tensor_of_(tensor_of), facts_(std::move(facts)) {}

  Expr confine(const Expr& expr) {
    if (!expr.varies() || expr.op() == Op::Var) return expr;
    if (const auto known = done_.find(expr); known != done_.end()) return known->second;
    if (expr.op() == Op::Guard && !is_safe(expr))
      return done_[expr] = guard(confine(expr.arg(0)), arm_of(expr, true), arm_of(expr, false));

    std::vector<Expr> args;
    for (const Expr& arg : expr.args()) args.push_back(confine(arg));
    if (expr.op() == Op::Load) return done_[expr] = load(expr, std::move(args));
    return done_[expr] = expr.op() == Op::Guard ? te::apply(Op::Select, std::move(args))
                                                : expr.with_args(std::move(args));
  }

 private:
  Expr arm_of(const Expr& choice, bool holds) const {
    Facts facts = facts_;
    add_facts(choice.arg(0), holds, facts);
    return Confiner(ranges_, tensor_of_, std::move(facts)).confine(choice.arg(holds ? 1 : 2));
  }

  Expr load(const Expr& original, te::Indices indices) const {
    const Tensor tensor = tensor_of_(original.id());
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (!is_inside(original.arg(axis), tensor.dim(axis)))
        indices[axis] = te::checked(indices[axis], tensor.dim(axis));
    }
    return tensor(std::move(indices));
  }

  bool is_safe(const Expr& expr) const {
    return std::ranges::all_of(te::find_all(expr, Op::Load), [&](const Expr& load) {
      return std::ranges::equal(
          load.args(), tensor_of_(load.id()).shape(),
          [&](const Expr& index, const Dim& extent) { return is_inside(index, extent); });
    });
  }

  bool is_inside(const Expr& index, const Dim& extent) const {
    return is_natural(index) && is_natural(Expr(extent) - 1 - index);
  }

  /// Only a bounded index is sure not to wrap round, so no other proves or is proved anything.
  bool is_natural(const Expr& index) const {
    if (!te::bounds_of(index, ranges_)) return false;
    const auto exceeds = [&](const Expr& least) {
      if (!te::bounds_of(least, ranges_)) return false;
      const std::optional<Interval> bounds = te::bounds_of(te::simplify(index - least, ranges_), ranges_);
      return bounds && bounds->min >= 0;
    };
    return exceeds(0) || std::ranges::any_of(facts_, exceeds);
  }

  te::Ranges ranges_;
  const std::function<Tensor(int)>& tensor_of_;
  Facts facts_;
  std::unordered_map<Expr, Expr> done_;
};

}  // namespace

te::Expr confine_loads(const te::Expr& body, const Shape& extents,
                       const std::function<Tensor(int)>& tensor_of) {
  return Confiner(te::ranges_of(extents), tensor_of, {}).confine(body);
}

}  // namespace sureshot::expressions
