#include "ops/scatter.h"

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/sort.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Reducer;

/// Rows of `totals`, and for each row of the result the one that it takes, or -1.
struct Lookup {
  Tensor totals;
  Tensor row;
};

Lookup by_table(const std::vector<te::Scalar>& places, const Tensor& updates, const Dim& rows) {
  std::vector<int64_t> row(rows.value(), -1);
  for (int64_t i = 0; i < places.size(); ++i) row[places[i].integer] = i;
  return {updates, integers(updates.builder(), std::move(row))};
}

Lookup by_sorting(const Tensor& places, const Tensor& updates, const Dim& rows, Reducer reducer) {
  Builder& builder = places.builder();
  const Dim count = places.dim(0);
  const Sorted sorted = sort(places, 0, Order::Ascending, count);
  Tensor totals = builder.compute(
      updates.shape(), [&](const te::Indices& at) { return updates({sorted.positions({at[0]}), at[1]}); });

  // Each step doubles how far back a row has taken in those with the same place.
  for (int64_t reach = 1; reach < count.most() && reducer != Reducer::None; reach *= 2) {
    totals = builder.compute(totals.shape(), [&](const te::Indices& at) {
      const Expr earlier = max(at[0] - reach, 0);
      const Expr joins = at[0] >= reach && equal(sorted.values({earlier}), sorted.values({at[0]}));
      return select(joins, te::combine(reducer, totals({earlier, at[1]}), totals(at)), totals(at));
    });
  }
  return {totals, builder.compute({rows}, [&](const te::Indices& at) {
            const Expr last = bisect(0, count - 1, count.most() - 1,
                                     [&](const Expr& i) { return sorted.values({i}) <= at[0]; });
            return guard(Expr(count) > 0, select(equal(sorted.values({last}), at[0]), last, -1), -1);
          })};
}

/// Takes `x` as rows, which its first `depth` axes number. There is a place for each row of the updates.
Tensor scatter_rows(const Tensor& x, int depth, const Tensor& places, const Tensor& updates,
                    Reducer reducer) {
  require_same_type(x, updates);
  if (reducer != Reducer::None) require_number(x);
  if (element_count(updates.shape()) == 0) return x;
  if (element_count(x.shape()) == 0) refuse("no index is in range for {}", to_string(x.shape()));

  const Shape shape = x.shape();
  const Dim rows = element_count(std::span(shape).first(depth));
  const Dim width = element_count(std::span(shape).subspan(depth));
  const Dim count = element_count(places.shape());
  const Tensor listed = reshape(updates, {count, width});
  const auto known =
      reducer == Reducer::None && rows.is_constant() ? x.builder().known_elements(places) : std::nullopt;
  const Lookup lookup =
      known ? by_table(*known, listed, rows) : by_sorting(reshape(places, {count}), listed, rows, reducer);

  return x.builder().compute(shape, [&](const te::Indices& at) {
    const Expr row = lookup.row({te::flat_index(std::span(at).first(depth), std::span(shape).first(depth))});
    const Expr column = te::flat_index(std::span(at).subspan(depth), std::span(shape).subspan(depth));
    const Expr update = te::combine(reducer, x(at), lookup.totals({clamp(row, 0, count - 1), column}));
    return guard(Expr(count) > 0, select(row < 0, x(at), update), x(at));
  });
}

}  // namespace

Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                        Reducer reducer) {
  require_element_indices(indices, x, axis);
  require_shape(updates, indices.shape());
  const Tensor places = x.builder().compute(indices.shape(), [&](const te::Indices& at) {
    return te::flat_index(with_axis(at, axis, position_of(indices(at), x.dim(axis))), x.shape());
  });
  return scatter_rows(x, x.rank(), places, updates, reducer);
}

Tensor scatter_slices(const Tensor& x, const Tensor& indices, const Tensor& updates, Reducer reducer) {
  require_shape(updates, gather_slices(x, indices, 0).shape());
  const int depth = depth_of_tuples(indices, x, 0);
  Shape listed = indices.shape();
  listed.pop_back();
  const Tensor places = x.builder().compute(listed, [&](const te::Indices& at) {
    Expr place = 0;
    for (int i = 0; i < depth; ++i)
      place = place * x.dim(i) + position_of(indices(appended(at, i)), x.dim(i));
    return place;
  });
  return scatter_rows(x, depth, places, updates, reducer);
}

Tensor scatter_mean(const Tensor& x, const Tensor& updates, const Scatter& scatter) {
  require_same_type(x, updates);
  require_number(x);
  const DType wide = is_float(x.type()) || x.type() == DType::U64 ? x.type() : DType::I64;
  const auto sum_of = [&](const Unary& term) {
    return scatter(map(cast(x, wide), term), map(cast(updates, wide), term), Reducer::Sum);
  };
  const Tensor count = sum_of([](const Expr& v) { return like(v, 1); });
  if (is_float(wide)) return divide(scatter(x, updates, Reducer::Sum), count);

  // A sum may not fit in 64 bits, so this is a long division of two digits.
  const Expr base = te::constant(wide, 0x1p32);
  const Tensor high = sum_of([&](const Expr& v) { return floor_div(v, base); });
  const Tensor low = sum_of([&](const Expr& v) { return mod(v, base); });
  return x.builder().compute(x.shape(), [&](const te::Indices& at) {
    const Expr rest = mod(high(at), count(at)) * base + low(at);
    return te::cast(x.type(), floor_div(high(at), count(at)) * base + floor_div(rest, count(at)));
  });
}

}  // namespace sureshot::ops
