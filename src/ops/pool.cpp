#include "ops/pool.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Reducer;

Tensor pool(const Tensor& x, const Sliding& sliding, Reducer reducer) {
  const auto term = [&](const te::Indices& at, const te::Indices& tap) {
    return sliding.guarded(at, tap, reducer, x(sliding.source(at, at[1], tap)));
  };
  return x.builder().reduce(sliding.result_shape(x.dim(1)), reducer, sliding.taps(), term);
}

}  // namespace

Tensor max_pool(const Tensor& x, const std::vector<Window>& windows) {
  require_number(x);
  return pool(x, Sliding(x, windows), Reducer::Max);
}

Tensor average_pool(const Tensor& x, const std::vector<Window>& windows, bool count_padding) {
  require_float(x);
  const Sliding sliding(x, windows);
  const Tensor sums = pool(x, sliding, Reducer::Sum);
  if (sliding.stays_inside(count_padding)) {
    const auto count = static_cast<double>(element_count(sliding.taps()).value());
    return map(sums, [&](const Expr& sum) { return sum / like(sum, count); });
  }
  const auto counts = [&](const te::Indices& position, const te::Indices& tap) {
    return te::cast(x.type(), sliding.inside(position, tap, count_padding));
  };
  return divide(sums, x.builder().reduce(sliding.positions(), Reducer::Sum, sliding.taps(), counts));
}

Tensor sum_pool(const Tensor& x, const std::vector<Window>& windows) {
  require_number(x);
  return pool(x, Sliding(x, windows), Reducer::Sum);
}

Tensor arg_max_pool(const Tensor& x, const Tensor& maxima, const std::vector<Window>& windows,
                    bool column_major) {
  const Sliding sliding(x, windows);
  Shape shape = x.shape();
  const Tensor first =
      x.builder().reduce(maxima.shape(), Reducer::Min, sliding.taps(), [&](const auto& at, const auto& tap) {
        const te::Indices source = sliding.source(at, at[1], tap);
        const Expr is_best = equal(x(source), maxima(at)) || !equal(x(source), x(source));
        return sliding.guarded(at, tap, Reducer::Min,
                               select(is_best, te::flat_index(source, shape), INT64_MAX));
      });
  if (!column_major) return first;
  return map(first, [&](const Expr& position) {
    te::Indices at = te::unflatten(position, shape);
    std::reverse(at.begin() + 2, at.end());
    std::reverse(shape.begin() + 2, shape.end());
    return te::flat_index(at, shape);
  });
}

}  // namespace sureshot::ops
