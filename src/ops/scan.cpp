#include "ops/scan.h"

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

}  // namespace

Tensor scan(const Tensor& x, te::Reducer reducer, int axis, bool exclusive, bool backwards) {
  require_number(x);
  if (backwards) return reverse(scan(reverse(x, {axis}), reducer, axis, exclusive, false), {axis});

  const Dim extent = x.dim(axis);
  const auto term = [&](const te::Indices& at, const Expr& position, const Expr& end) {
    return guard(position < end, x(with_axis(at, axis, position)), te::identity_of(reducer, x.type()));
  };
  Builder& builder = x.builder();
  const Tensor within = builder.reduce(
      x.shape(), reducer, {std::min(extent.most(), kBlock)}, [&](const auto& at, const auto& r) {
        return term(at, floor_div(at[axis], kBlock) * kBlock + r[0], at[axis] + (exclusive ? 0 : 1));
      });
  if (extent.most() <= kBlock) return within;

  const Tensor totals = builder.reduce(
      with_axis(x.shape(), axis, ceil_div(x.dim(axis), kBlock)), reducer, {kBlock},
      [&](const auto& at, const auto& r) { return term(at, at[axis] * kBlock + r[0], extent); });
  const Tensor before = scan(totals, reducer, axis, true, false);
  return builder.compute(x.shape(), [&](const te::Indices& at) {
    return te::combine(reducer, before(with_axis(at, axis, floor_div(at[axis], kBlock))), within(at));
  });
}

Tensor scan_log_sum_exp(const Tensor& x, int axis) {
  require_float(x);
  Tensor totals = x;
  // Each step doubles how far back an element has taken in the others.
  for (int64_t reach = 1; reach < x.dim(axis).most(); reach *= 2) {
    totals = x.builder().compute(x.shape(), [&](const te::Indices& at) {
      const Expr earlier = totals(with_axis(at, axis, max(at[axis] - reach, 0)));
      return select(at[axis] >= reach, log_add_exp(earlier, totals(at)), totals(at));
    });
  }
  return totals;
}

}  // namespace sureshot::ops
