// Operators on images: convolution, pooling, batch norms and resizing.

#include <array>

#include "frontend/tensorflow/converters.h"
#include "ops/conv.h"
#include "ops/map.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/require.h"
#include "ops/resize.h"
#include "ops/view.h"
#include "support/misfit.h"

namespace sureshot::tensorflow {
namespace {

/// A node's layout. `ops` takes [N, C, spatial...], and the transposes to and from that move nothing.
class Layout {
 public:
  Layout(Call& node, const Tensor& x) : rank_(x.rank()) {
    ops::require_rank_at_least(x, 2);
    channels_ = node.choice<int>("data_format",
                                 {{"NHWC", rank_ - 1}, {"NDHWC", rank_ - 1}, {"NCHW", 1}, {"NCDHW", 1}});
  }

  Tensor enter(const Tensor& x) const { return ops::transpose(x, ops::moving_axis(rank_, channels_, 1)); }
  Tensor leave(const Tensor& y) const { return ops::transpose(y, ops::moving_axis(rank_, 1, channels_)); }

  /// Of a list with an entry for each axis, those for the spatial ones. The others must be `neutral`, if that
  /// is given.
  template <typename T>
  std::vector<T> spatial(std::vector<T> values, std::optional<int64_t> neutral) const {
    if (values.size() != rank_)
      refuse_shapes("expects a list of {} values, but is given {}", rank_, values.size());
    for (const int axis : {channels_, 0}) {
      if (neutral && values[axis] != *neutral)
        refuse("windows across the batch or the channels are not supported");
      values.erase(values.begin() + axis);
    }
    return values;
  }

  /// The node's windows of these sizes over an image of these extents.
  std::vector<ops::Window> windows(Call& node, const Integers& sizes, const Shape& image) const {
    const Integers strides = spatial(node.list("strides", rank_, 1), 1);
    const Integers dilations = spatial(node.list("dilations", rank_, 1), 1);
    const Integers pads = node.list("explicit_paddings", 2 * static_cast<size_t>(rank_), 0);
    std::array<Integers, 2> sides;
    for (size_t i = 0; i < pads.size(); ++i) sides[i % 2].push_back(pads[i]);
    for (Integers& side : sides) side = spatial(side, 0);
    const bool is_same =
        node.choice<bool>("padding", {{"VALID", false}, {"EXPLICIT", false}, {"SAME", true}});

    std::vector<ops::Window> all;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const ops::Window window{sizes[i], strides[i], dilations[i], sides[0][i], sides[1][i]};
      all.push_back(is_same ? pad_same(window, image[i + 2], ops::OddPad::After) : window);
    }
    return all;
  }

 private:
  int rank_;
  int channels_ = 1;
};

/// From [taps..., in, out] to [out, in, taps...].
Tensor filters_first(const Tensor& weights, int rank) {
  ops::require_rank_at_least(weights, 3);
  ops::Axes order = ops::axes_between(0, rank - 2);
  order.insert(order.begin(), {rank - 1, rank - 2});
  return ops::transpose(weights, order);
}

Integers taps_of(const Tensor& filters) {
  const Shape shape = filters.shape();
  return values_of(std::span(shape).subspan(2));
}

/// Where the channels are open, there is one group unless `groups` says otherwise.
Tensor convolve(Call& node, const Tensor& weights, std::optional<int64_t> groups = {}) {
  const Layout layout(node, node.input(0));
  const Tensor x = layout.enter(node.input(0));
  const Tensor filters = filters_first(weights, x.rank());
  const Dim ratio = exact_div(x.dim(1), filters.dim(1)).value_or(1);
  if (!groups) groups = ratio.is_constant() ? ratio.value() : 1;
  return layout.leave(
      ops::conv(x, filters, std::nullopt, layout.windows(node, taps_of(filters), x.shape()), groups.value()));
}

Results conv(Call& node) { return convolve(node, node.input(1)); }

Results depthwise_conv(Call& node) {
  const Tensor weights = node.input(1);
  ops::require_rank(weights, 4);
  return convolve(node,
                  ops::reshape(weights, {weights.dim(0), weights.dim(1), 1, weights.dim(2) * weights.dim(3)}),
                  weights.dim(2).value());
}

/// The gradient of a convolution for its input, whose shape is given: a transposed convolution.
Results conv_backprop_input(Call& node) {
  const Layout layout(node, node.input(2));
  const Tensor x = layout.enter(node.input(2));
  const Tensor filters = filters_first(node.input(1), x.rank());
  const Shape sizes = node.input_shape(0);
  Shape image{x.dim(0), filters.dim(1)};
  for (const Dim& size : sizes.size() + 2 == x.rank() ? sizes : layout.spatial(sizes, std::nullopt))
    image.emplace_back(size);

  std::vector<ops::Window> windows = layout.windows(node, taps_of(filters), image);
  ops::require_shape(
      x,
      ops::Sliding(x.builder(), x.dim(0), {image.begin() + 2, image.end()}, windows).result_shape(x.dim(1)));
  for (int i = 0; i < windows.size(); ++i)
    windows[i].pad_after = windows[i].pad_after + swept_by(windows[i], x.dim(i + 2)) - image[i + 2];
  const Tensor y = layout.leave(ops::conv_transpose(x, filters, std::nullopt, windows, 1));
  if (sizes.size() == x.rank()) ops::require_shape(y, sizes);
  return y;
}

template <bool kIsMaximum>
Results pool(Call& node) {
  const Layout layout(node, node.input(0));
  const Tensor x = layout.enter(node.input(0));
  const auto windows = layout.windows(node, layout.spatial(node.required<Integers>("ksize"), 1), x.shape());
  return layout.leave(kIsMaximum ? ops::max_pool(x, windows) : ops::average_pool(x, windows, false));
}

Results bias_add(Call& node) {
  const Layout layout(node, node.input(0));
  ops::require_number(node.input(0));
  return layout.leave(ops::map_channels(layout.enter(node.input(0)), node.input(1), std::plus()));
}

Results fused_batch_norm(Call& node) {
  node.ignore({"exponential_avg_factor"});  // it concerns the later outputs
  const Layout layout(node, node.input(0));
  const Tensor x = layout.enter(node.input(0));
  const std::array all = {node.input(1), node.input(2), node.input(3), node.input(4)};
  const double epsilon = node.real("epsilon", 1e-4F);
  return layout.leave(node.flag("is_training", true)
                          ? ops::training_batch_norm(x, all[0], all[1], epsilon).value
                          : ops::batch_norm(x, all[0], all[1], all[2], all[3], epsilon));
}

Results lrn(Call& node) {
  const Layout layout(node, node.input(0));
  const int64_t size = (Dim(node.integer("depth_radius", 5)) * 2 + 1).value();
  return layout.leave(ops::local_response_norm(layout.enter(node.input(0)), size,
                                               node.real("alpha", 1) * static_cast<double>(size),
                                               node.real("beta", 0.5F), node.real("bias", 1)));
}

Results depth_to_space(Call& node) {
  const Layout layout(node, node.input(0));
  return layout.leave(ops::depth_to_space(layout.enter(node.input(0)), node.required<int64_t>("block_size"),
                                          ops::BlockOrder::Outermost));
}

Results space_to_depth(Call& node) {
  const Layout layout(node, node.input(0));
  return layout.leave(ops::space_to_depth(layout.enter(node.input(0)), node.required<int64_t>("block_size")));
}

template <ops::Filter::Kind kKind>
Results resize(Call& node) {
  using enum ops::Coordinates;
  const bool is_nearest = kKind == ops::Filter::Kind::Nearest;
  const Typed x = is_nearest ? node.typed_input(0) : frontend::cast(node.typed_input(0), DType::F32);
  ops::require_rank(x.tensor, 4);
  ops::require_shape(node.input(1), {2});
  const Shape sizes = node.input_shape(1);
  const bool corners = node.flag("align_corners");
  const bool centres = node.flag("half_pixel_centers");
  if (corners && centres) refuse("align_corners and half_pixel_centers are both given");

  const ops::Resizing how{corners      ? AlignCorners
                          : !centres   ? Asymmetric
                          : is_nearest ? HalfPixelUnshifted
                                       : HalfPixel,
                          {kKind},
                          corners ? ops::Rounding::HalfUp : ops::Rounding::Down};
  std::vector<ops::Stretch> stretches;
  for (const int axis : {1, 2})
    stretches.push_back({.axis = axis, .size = sizes[axis - 1], .by_steps = true});
  return Typed{ops::resize(x.tensor, stretches, how), x.type};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"AvgPool", pool<false>},
    {"AvgPool3D", pool<false>},
    {"BiasAdd", bias_add},
    {"BiasAddV1", bias_add},
    {"Conv2D", conv},
    {"Conv2DBackpropInput", conv_backprop_input},
    {"Conv3D", conv},
    {"Conv3DBackpropInputV2", conv_backprop_input},
    {"DepthToSpace", depth_to_space},
    {"DepthwiseConv2dNative", depthwise_conv},
    {"FusedBatchNorm", fused_batch_norm},
    {"FusedBatchNormV2", fused_batch_norm},
    {"FusedBatchNormV3", fused_batch_norm},
    {"LRN", lrn},
    {"MaxPool", pool<true>},
    {"MaxPool3D", pool<true>},
    {"ResizeBilinear", resize<ops::Filter::Kind::Linear>},
    {"ResizeNearestNeighbor", resize<ops::Filter::Kind::Nearest>},
    {"SpaceToDepth", space_to_depth},
});

}  // namespace

std::span<const Converter> window_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
