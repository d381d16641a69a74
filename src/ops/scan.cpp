#include "ops/scan.h"

#include "ops/doubling.h"
#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

using te::Expr;

constexpr int64_t kBlock = 16;

/// `log(exp(a) + exp(b))`. Equal operands have no gap, even if they are infinite.
Expr log_add_exp(const Expr& a, const Expr& b) {
  return max(a, b) + math::log1p(math::exp(select(equal(a, b), like(a, 0), -abs(a - b))));
}

/// Each step doubles how far back an element has taken in the others.
Tensor scan_by_doubling(const Tensor& x, int axis, const Binary& combine) {
  return by_doubling(x, x.dim(axis), [&](const Tensor& totals, const Dim& level) {
    const Expr reach = two_to_the(level);
    return x.builder().compute(x.shape(), [&](const te::Indices& at) {
      const Expr earlier = totals(with_axis(at, axis, max(at[axis] - reach, 0)));
      return select(at[axis] >= reach, combine(earlier, totals(at)), totals(at));
    });
  });
}

/// The exclusive scan of the blocks' totals. Blocks of blocks would take a level for each digit of the most
/// that an open size can be.
Tensor scan_totals(const Tensor& totals, te::Reducer reducer, int axis) {
  if (!totals.dim(axis).is_open()) return scan(totals, reducer, axis, true, false);
  const Tensor shifted = totals.builder().compute(totals.shape(), [&](const te::Indices& at) {
    return select(at[axis] > 0, totals(with_axis(at, axis, max(at[axis] - 1, 0))),
                  te::identity_of(reducer, totals.type()));
  });
  return scan_by_doubling(shifted, axis,
                          [&](const Expr& a, const Expr& b) { return te::combine(reducer, a, b); });
}

/// A line takes some neighbouring columns. Its sums are wide, so that they do not drift.
Tensor scan_in_order(const Tensor& x, te::Reducer reducer, int axis, bool exclusive) {
  constexpr int64_t kColumns = 128;
  const int last = x.rank() - 1;
  const Dim width = axis == last ? 1 : x.dim(last);
  const DType type = reducer == te::Reducer::Sum && is_float(x.type()) ? DType::F64 : x.type();
  const Shape lines = with_axis(with_axis(x.shape(), last, ceil_div(width, kColumns)), axis, 1);

  return x.builder().procedure(x.type(), x.shape(), lines, [&](te::Procedure& p, const te::Indices& line) {
    const Expr first = line[last] * kColumns;
    const te::Procedure::Array totals = p.locals(type, std::min(width.most(), kColumns));
    const auto each_column = [&](const te::Procedure::Turn& turn) {
      p.spread(min(Expr(width) - first, kColumns), lesser(width, kColumns), turn);
    };
    each_column([&](const Expr& column) { p.set(totals(column), te::identity_of(reducer, type)); });
    p.repeat(x.dim(axis), [&](const Expr& position) {
      each_column([&](const Expr& column) {
        const te::Indices at = with_axis(with_axis(line, last, first + column), axis, position);
        const Expr total = totals(column);
        if (exclusive) p.set(p.result(at), te::cast(x.type(), total));
        p.set(total, te::combine(reducer, total, te::cast(type, x(at))));
        if (!exclusive) p.set(p.result(at), te::cast(x.type(), total));
      });
    });
  });
}

}  // namespace

Tensor scan(const Tensor& x, te::Reducer reducer, int axis, bool exclusive, bool backwards) {
  require_number(x);
  if (backwards) return reverse(scan(reverse(x, {axis}), reducer, axis, exclusive, false), {axis});

  const Dim extent = x.dim(axis);
  const auto term = [&](const te::Indices& at, const Expr& position, const Expr& end) {
    return guard(position < end, x(with_axis(at, axis, position)), te::identity_of(reducer, x.type()));
  };
  Builder& builder = x.builder();
  // A short list of sizes has to stay a reduction, to give formulas.
  const bool is_short = extent.most() <= kBlock && element_count(x.shape()).most() <= kMostFormulas;
  if (builder.threads() == Threads::Few && !is_short) return scan_in_order(x, reducer, axis, exclusive);

  const Tensor within = builder.reduce(
      x.shape(), reducer, {std::min(extent.most(), kBlock)}, [&](const auto& at, const auto& r) {
        return term(at, floor_div(at[axis], kBlock) * kBlock + r[0], at[axis] + (exclusive ? 0 : 1));
      });
  if (extent.most() <= kBlock) return within;

  const Tensor totals = builder.reduce(
      with_axis(x.shape(), axis, ceil_div(x.dim(axis), kBlock)), reducer, {kBlock},
      [&](const auto& at, const auto& r) { return term(at, at[axis] * kBlock + r[0], extent); });
  const Tensor before = scan_totals(totals, reducer, axis);
  return builder.compute(x.shape(), [&](const te::Indices& at) {
    return te::combine(reducer, before(with_axis(at, axis, floor_div(at[axis], kBlock))), within(at));
  });
}

Tensor scan_log_sum_exp(const Tensor& x, int axis) {
  require_float(x);
  return scan_by_doubling(x, axis, log_add_exp);
}

}  // namespace sureshot::ops
