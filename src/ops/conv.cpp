#include "ops/conv.h"

#include "ops/axes.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/arithmetic.h"

namespace sureshot::ops {
namespace {

void check_weights(const Tensor& x, const Tensor& weights, const Shape& taps, int64_t groups) {
  require_number(x);
  require_same_type(x, weights);
  require_rank(weights, x.rank());
  const Shape shape = weights.shape();
  Builder& builder = x.builder();
  const std::string uneven =
      fmt::format("the filters of the weights {} do not make {} equal groups", to_string(shape), groups);
  if (groups < 1) refuse("{}", uneven);
  builder.require_equal(floor_div(shape[0], groups) * groups, shape[0], uneven);
  builder.require_equal(shape[1] * groups, x.dim(1),
                        fmt::format("the weights {} expect {} channels, but the input is {}",
                                    to_string(shape), to_string(shape[1] * groups), to_string(x.shape())));
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    builder.require_equal(
        shape[axis + 2], taps[axis],
        fmt::format("the weights {} do not match the kernel's shape {}", to_string(shape), to_string(taps)));
  }
}

/// A transposed convolution's weights as those of a plain one with a filter for each phase of the stride:
/// [groups * phases * M / groups, C / groups, taps...]. A tap that a phase lacks is zero.
Tensor polyphase_weights(const Tensor& weights, const std::vector<Window>& windows, int64_t groups,
                         const Shape& parts) {
  Shape shape{element_count(parts), floor_div(weights.dim(0), groups)};
  for (const Window& window : windows) shape.push_back(ceil_div(span_of(window), window.stride));
  return weights.builder().compute(shape, [&](const te::Indices& at) {
    const te::Indices filter = te::unflatten(at[0], parts);
    te::Indices from{filter.front() * shape[1] + at[1], filter.back()};
    te::Expr exists = te::boolean(true);
    for (size_t i = 0; i < windows.size(); ++i) {
      const te::Expr offset = (te::Expr(shape[i + 2] - 1) - at[i + 2]) * windows[i].stride + filter[i + 1];
      exists = exists && offset < span_of(windows[i]) && equal(mod(offset, windows[i].dilation), 0);
      from.push_back(floor_div(offset, windows[i].dilation));
    }
    return guard(exists, weights(from), te::constant(weights.type(), 0));
  });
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
  x.builder().set_order(sums, moving_axis(x.rank(), 1, x.rank() - 1));
  return bias ? map_channels(sums, *bias, std::plus()) : sums;
}

Tensor conv_transpose(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                      const std::vector<Window>& windows, int64_t groups) {
  require_rank(x, static_cast<int>(windows.size()) + 2);
  require_rank(weights, x.rank());
  split_axis(x, 1, groups);
  Shape expected{x.dim(1), weights.dim(1)};
  Shape shape{x.dim(0), weights.dim(1) * groups};
  Shape parts{groups};  // of a filter's number
  std::vector<Window> plain;
  Shape shifts;
  for (const Window& window : windows) {
    const Dim extent = x.dim(static_cast<int>(shape.size()));
    const Dim size = swept_by(window, extent);
    x.builder().require_at_most(1, size,
                                fmt::format("the pads {} and {} leave nothing of the result",
                                            to_string(window.pad_before), to_string(window.pad_after)));
    expected.emplace_back(window.size);
    shape.push_back(size);
    parts.emplace_back(window.stride);

    // Uncropped, the position p is the phase p % stride of the plain result p / stride.
    const int64_t taps = ceil_div(span_of(window), window.stride).value();
    const Dim& crop = window.pad_before;  // as a formula it is never negative, whatever its range may hold
    const int64_t least_crop = crop.is_constant() ? crop.value() : std::max<int64_t>(crop.range().min, 0);
    const int64_t first = std::min(floor_div(least_crop, window.stride), taps - 1);
    const Dim last = floor_div(size + crop - 1, window.stride);
    plain.push_back(
        {.size = taps, .pad_before = taps - 1 - first, .pad_after = greater(last + 1 - extent, 0)});
    shifts.push_back(crop - first * window.stride);
  }
  require_shape(weights, expected);
  parts.push_back(weights.dim(1));

  const Tensor phases =
      conv(x, polyphase_weights(weights, windows, groups, parts), std::nullopt, plain, groups);
  if (bias) require_shape(*bias, {shape[1]});
  if (bias) require_same_type(x, *bias);
  return x.builder().compute(shape, [&](te::Indices at) {
    const te::Expr channel = at[1];
    te::Indices filter{floor_div(channel, parts.back())};
    for (size_t i = 0; i < windows.size(); ++i) {
      filter.push_back(mod(at[i + 2] + shifts[i], windows[i].stride));
      at[i + 2] = floor_div(at[i + 2] + shifts[i], windows[i].stride);
    }
    at[1] = te::flat_index(appended(filter, mod(channel, parts.back())), parts);
    return bias ? phases(at) + (*bias)({channel}) : phases(at);
  });
}

Tensor overlap_add(const Tensor& columns, const Shape& extents, const std::vector<Window>& windows) {
  require_rank(columns, 3);
  require_number(columns);
  const Sliding sliding(columns.builder(), columns.dim(0), extents, windows);
  const Shape taps = sliding.taps();
  const Tensor by_tap = reshape_inferring(columns, {columns.dim(0), -1, element_count(taps), columns.dim(2)});
  require_shape(columns, with_axis(columns.shape(), 2, element_count(sliding.positions())));

  Shape shape = extents;
  shape.insert(shape.begin(), {by_tap.dim(0), by_tap.dim(1)});
  return columns.builder().reduce(
      shape, te::Reducer::Sum, taps, [&](const te::Indices& at, const te::Indices& tap) {
        te::Indices position;
        te::Expr covers = te::boolean(true);
        for (size_t i = 0; i < windows.size(); ++i) {
          const te::Expr start = at[i + 2] + windows[i].pad_before - tap[i] * windows[i].dilation;
          position.push_back(floor_div(start, windows[i].stride));
          covers = covers && start >= 0 && position[i] < sliding.positions()[i] &&
                   equal(mod(start, windows[i].stride), 0);
        }
        const te::Expr element =
            by_tap({at[0], at[1], te::flat_index(tap, taps), te::flat_index(position, sliding.positions())});
        return guard(covers, element, like(element, 0));
      });
}

}  // namespace sureshot::ops
