#include "ops/sort.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/sorting.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Tensor first_positions(const Tensor& x, int axis, Order order, const Dim& count) {
  Builder& builder = x.builder();
  if (count.most() <= 0 || x.dim(axis).most() <= 1 || element_count(x.shape()).most() == 0)
    return builder.compute(with_axis(x.shape(), axis, count), [](const te::Indices&) { return Expr(0); });
  return (builder.threads() == Threads::Many ? sort_in_parallel : sort_in_order)(x, axis, order, count);
}

}  // namespace

Expr goes_before(const Expr& a, const Expr& b, Order order) {
  if (order == Order::Descending) return goes_before(b, a, Order::Ascending);
  return is_float(a.type()) ? equal(a, a) && !(b <= a) : a < b;
}

Sorted sort(const Tensor& x, int axis, Order order, const Dim& count) {
  require_number(x);
  Builder& builder = x.builder();
  const std::string reason =
      fmt::format("cannot take {} elements from axis {} of {}", to_string(count), axis, to_string(x.shape()));
  builder.require_at_most(0, count, reason);
  builder.require_at_most(count, x.dim(axis), reason);

  const Shape shape = with_axis(x.shape(), axis, count);
  const Tensor positions = first_positions(x, axis, order, count);
  return {
      builder.compute(shape, [&](const te::Indices& at) { return x(with_axis(at, axis, positions(at))); }),
      positions};
}

Sorted top_k(const Tensor& x, int axis, Order order, const Expr& count) {
  Builder& builder = x.builder();
  if (const std::optional<Dim> formula = builder.formula_for(count)) return sort(x, axis, order, *formula);
  const Dim extent = x.dim(axis);
  return sort(x, axis, order,
              size_within(builder, count, extent,
                          fmt::format("cannot take as many elements as it is told from axis {} of {}", axis,
                                      to_string(x.shape()))));
}

}  // namespace sureshot::ops
