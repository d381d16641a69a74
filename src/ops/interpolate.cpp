#include "ops/interpolate.h"

#include <cmath>

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Expr weight_at(const Expr& offset, const Filter& filter) {
  const auto real = [&](double value) { return like(offset, value); };
  if (filter.kind == Filter::Kind::Nearest) return real(1);
  const Expr d = abs(offset) / te::cast(offset.type(), filter.width);
  if (filter.kind == Filter::Kind::Linear) return max(real(1) - d, real(0));
  const double a = filter.cubic_a;
  const Expr near = (real(a + 2) * d - real(a + 3)) * d * d + real(1);
  return select(d >= real(2), real(0),
                select(d <= real(1), near, real(a) * (d - real(1)) * (d - real(2)) * (d - real(2))));
}

Taps taps_at(const Tensor& coordinates, const Dim& extent, const Filter& filter, DType type) {
  require_float(coordinates);
  Builder& builder = coordinates.builder();
  require_something_to_read(builder, extent, coordinates.shape(),
                            "there is nothing to interpolate in an empty axis");
  const bool is_nearest = filter.kind == Filter::Kind::Nearest;
  const Dim reach =
      is_nearest ? 1
                 : builder.size_from(te::cast(
                       DType::I32,
                       ceil(filter.width * like(filter.width, filter.kind == Filter::Kind::Cubic ? 2 : 1))));
  const Shape shape = appended(coordinates.shape(), is_nearest ? 1 : 2 * reach);

  const auto tabulate = [&](const Binary& function) {
    return coordinates.builder().compute(shape, [&](te::Indices at) {
      const Expr tap = at.back() + 1 - reach;
      at.pop_back();
      const Expr given = coordinates(at);
      const Expr coordinate = clamp(given, like(given, -0x1p40), like(given, 0x1p40));
      const Expr base = is_nearest ? round(coordinate) : floor(coordinate);
      return function(te::cast(DType::I64, base) + tap, te::cast(base.type(), tap) - (coordinate - base));
    });
  };
  const Tensor positions = tabulate([&](const Expr& position, const Expr&) {
    return fold_back(position, extent, filter.border.value_or(Border::Edge));
  });
  const Tensor weights = tabulate([&](const Expr& position, const Expr& offset) {
    const Expr counts =
        te::boolean(filter.border && !filter.drops_outside) || (position >= 0 && position < extent);
    return te::cast(type, select(counts, weight_at(offset, filter), like(offset, 0)));
  });
  if (filter.width == Filter().width && !filter.drops_outside) return {positions, weights};
  return {positions, divide(weights, reduce_sum(weights, {coordinates.rank()}))};
}

}  // namespace

Expr weighted(const Expr& element, const Expr& weight) {
  return select(equal(weight, like(weight, 0)), weight, element * weight);
}

Tensor interpolate(const Tensor& x, int axis, const Tensor& coordinates, const Filter& filter) {
  require_float(x);
  const Taps taps = taps_at(coordinates, x.dim(axis), filter, x.type());
  // Tables that are made when running hold each tap's entries together, so that vectors can go along the
  // result.
  for (const Tensor& table : {taps.positions, taps.weights}) x.builder().set_order(table, {1, 0});
  return x.builder().reduce(with_axis(x.shape(), axis, coordinates.dim(0)), te::Reducer::Sum, {taps.count()},
                            [&](const auto& at, const auto& r) {
                              return weighted(x(with_axis(at, axis, taps.positions({at[axis], r[0]}))),
                                              taps.weights({at[axis], r[0]}));
                            });
}

Tensor sample(const Tensor& x, const std::vector<Tensor>& coordinates, const Filter& filter) {
  require_float(x);
  require_rank_at_least(x, 3);
  require_rank(x, static_cast<int>(coordinates.size()) + 2);
  Shape shape = coordinates.front().shape();
  require_shape(coordinates.front(), with_axis(shape, 0, x.dim(0)));

  std::vector<Taps> taps;
  Shape counts;
  for (int i = 0; i < coordinates.size(); ++i)
    counts.push_back(taps.emplace_back(taps_at(coordinates[i], x.dim(i + 2), filter, x.type())).count());
  shape.insert(shape.begin() + 1, x.dim(1));
  return x.builder().reduce(shape, te::Reducer::Sum, counts, [&](te::Indices at, const te::Indices& r) {
    te::Indices source{at[0], at[1]};
    at.erase(at.begin() + 1);
    Expr weight = te::constant(x.type(), 1);
    for (size_t i = 0; i < taps.size(); ++i) {
      source.push_back(taps[i].positions(appended(at, r[i])));
      weight = taps[i].weights(appended(at, r[i])) * weight;
    }
    return weighted(x(source), weight);
  });
}

}  // namespace sureshot::ops
