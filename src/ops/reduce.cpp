#include "ops/reduce.h"

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Reducer;

Shape extents_of(const Tensor& x, const Axes& axes) {
  Shape extents;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (contains(axes, axis)) extents.push_back(x.dim(axis));
  }
  return extents;
}

Tensor reduce(const Tensor& x, Reducer reducer, const Axes& axes) {
  require_number(x);
  if (axes.empty()) return x;
  Shape shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  return x.builder().reduce(shape, reducer, extents_of(x, axes), [&](te::Indices at, const te::Indices& r) {
    auto next = r.begin();
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (contains(axes, axis)) at[axis] = *next++;
    }
    return x(at);
  });
}

Tensor extreme(const Tensor& x, Reducer reducer, const Axes& axes) {
  if (x.type() != DType::Bool) return reduce(x, reducer, axes);
  return cast(reduce(cast(x, DType::U8), reducer, axes), DType::Bool);
}

Tensor position_of_extreme(const Tensor& x, Reducer reducer, int axis, Tie tie) {
  x.builder().require_at_most(
      1, x.dim(axis), fmt::format("axis {} of {} has no element to choose", axis, to_string(x.shape())));
  const Tensor best = reduce(x, reducer, {axis});
  const Reducer choice = tie == Tie::First ? Reducer::Min : Reducer::Max;
  return x.builder().reduce(best.shape(), choice, {x.dim(axis)}, [&](const auto& at, const auto& r) {
    const Expr element = x(with_axis(at, axis, r[0]));
    const Expr is_best = te::equal(element, best(at)) || !te::equal(element, element);
    return select(is_best, r[0], te::identity_of(choice, DType::I64));
  });
}

}  // namespace

Tensor reduce_sum(const Tensor& x, const Axes& axes) { return reduce(x, Reducer::Sum, axes); }
Tensor reduce_product(const Tensor& x, const Axes& axes) { return reduce(x, Reducer::Product, axes); }
Tensor reduce_min(const Tensor& x, const Axes& axes) { return extreme(x, Reducer::Min, axes); }
Tensor reduce_max(const Tensor& x, const Axes& axes) { return extreme(x, Reducer::Max, axes); }

Tensor reduce_mean(const Tensor& x, const Axes& axes) {
  require_number(x);
  // A narrow integer type may hold the mean, but not the sum or the count.
  if (!is_float(x.type()) && size_of(x.type()) < size_of(DType::I64)) {
    return cast(reduce_mean(cast(x, DType::I64), axes), x.type());
  }
  const Expr count = element_count(extents_of(x, axes));
  return map(reduce_sum(x, axes), [&](const Expr& sum) { return sum / te::cast(sum.type(), count); });
}

Tensor reduce_sum_square(const Tensor& x, const Axes& axes) { return reduce_sum(square(x), axes); }
Tensor reduce_l1(const Tensor& x, const Axes& axes) { return reduce_sum(abs(x), axes); }

Tensor reduce_l2(const Tensor& x, const Axes& axes) {
  return cast(sqrt(reduce_sum_square(is_float(x.type()) ? x : cast(x, DType::F64), axes)), x.type());
}

Tensor reduce_log_sum(const Tensor& x, const Axes& axes) { return log(reduce_sum(x, axes)); }

Tensor reduce_log_sum_exp(const Tensor& x, const Axes& axes) {
  // Taking the maximum out keeps exp from overflowing. An infinite one stays in, as inf - inf is NaN.
  const Tensor greatest = reduce_max(x, axes);
  const Tensor shift = where(is_infinite(greatest), scalar_like(x, 0), greatest);
  return add(reduce_log_sum(exp(subtract(x, shift)), axes), shift);
}

Tensor arg_min(const Tensor& x, int axis, Tie tie) { return position_of_extreme(x, Reducer::Min, axis, tie); }
Tensor arg_max(const Tensor& x, int axis, Tie tie) { return position_of_extreme(x, Reducer::Max, axis, tie); }

}  // namespace sureshot::ops
