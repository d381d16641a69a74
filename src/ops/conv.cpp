#include "ops/conv.h"

#include "ops/axes.h"
#include "ops/map.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

void check_weights(const Tensor& x, const Tensor& weights, const Shape& taps, int64_t groups) {
  require_float(x);
  require_same_type(x, weights);
  require_rank(weights, x.rank());
  const Shape shape = weights.shape();
  if (groups < 1 || !exact_div(shape[0], groups)) {
    refuse("the filters of the weights {} do not make {} equal groups", to_string(shape), groups);
  }
  if (shape[1] * groups != x.dim(1)) {
    refuse("the weights {} expect {} channels, but the input is {}", to_string(shape),
           to_string(shape[1] * groups), to_string(x.shape()));
  }
  if (Shape(shape.begin() + 2, shape.end()) != taps) {
    refuse("the weights {} do not match the kernel's shape {}", to_string(shape), to_string(taps));
  }
}

Axes channels_last(int rank) {
  Axes order = axes_between(0, rank);
  order.erase(order.begin() + 1);
  order.push_back(1);
  return order;
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
            const std::vector<Window>& windows, int64_t groups) {
  const Sliding sliding(x, windows);
  check_weights(x, weights, sliding.taps(), groups);
  const Shape filters = weights.shape();
  const Dim outputs_per_group = floor_div(filters[0], groups);
  const Dim& inputs_per_group = filters[1];

  // The sum runs over one filter: `r` is a channel within the group, then a tap.
  const auto term = [&](const te::Indices& at, const te::Indices& r) {
    const auto tap = std::span(r).subspan(1);
    const te::Expr channel = te::floor_div(at[1], outputs_per_group) * inputs_per_group + r[0];
    const te::Expr element = x(sliding.source(at, channel, tap));
    te::Indices in_filter = r;
    in_filter.insert(in_filter.begin(), at[1]);
    return sliding.guarded(at, tap, te::Reducer::Sum, element * weights(in_filter));
  };
  const Tensor sums = x.builder().reduce(sliding.result_shape(filters[0]), te::Reducer::Sum,
                                         Shape(filters.begin() + 1, filters.end()), term);
  x.builder().set_order(sums, channels_last(x.rank()));
  return bias ? map_channels(sums, *bias, std::plus()) : sums;
}

}  // namespace sureshot::ops
