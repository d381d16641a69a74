// Operators that read images at coordinates from the data.

#include <array>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/windows.h"
#include "ops/arithmetic.h"
#include "ops/interpolate.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/require.h"
#include "ops/roi_align.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using ops::Border;
using ops::Filter;
using ops::like;
using te::Expr;

/// Reflects a coordinate back between two ends.
Expr reflected(const Expr& x, const Expr& low, const Expr& span) {
  const Expr distance = abs(x - low);
  const Expr phase = distance - floor(distance / (span + span)) * (span + span);
  return select(equal(span, like(span, 0)), low, low + min(phase, span + span - phase));
}

Results grid_sample(Call& node) {
  using enum Filter::Kind;
  const Tensor x = node.input(0);
  const Tensor grid = node.input(1);
  ops::require_rank_at_least(x, 3);
  ops::require_rank(grid, x.rank());
  const int last = x.rank() - 1;
  ops::require_shape(grid, ops::with_axis(grid.shape(), last, last - 1));
  const bool corners = node.flag("align_corners");
  const Border reflection = corners ? Border::Reflect : Border::Mirror;
  const Filter filter{
      .kind = node.choice<Filter::Kind>("mode", {{"linear", Linear},
                                                 {"bilinear", Linear},
                                                 {"nearest", Nearest},
                                                 {"cubic", Cubic},
                                                 {"bicubic", Cubic}}),
      .border = node.choice<std::optional<Border>>(
          "padding_mode", {{"zeros", {}}, {"border", Border::Edge}, {"reflection", reflection}})};

  std::vector<Tensor> coordinates;
  for (int axis = 2; axis < x.rank(); ++axis) {  // the grid lists the innermost first, from -1 to 1
    const double low = corners ? 0 : -0.5;
    coordinates.push_back(ops::map_floats(ops::take(grid, last, last - axis), [&](const Expr& g) {
      const Expr span = te::cast(g.type(), x.dim(axis) - (corners ? 1 : 0));
      const Expr position = (g + like(g, 1)) * (span / like(g, 2)) - like(g, -low);
      // Other filters get the same by reflecting their taps, but a tie would be rounded the other way.
      return filter.kind == Nearest && filter.border == reflection ? reflected(position, like(g, low), span)
                                                                   : position;
    }));
  }
  return ops::sample(x, coordinates, filter);
}

Results affine_grid(Call& node) {
  const Tensor theta = node.input(0);
  const Shape size = node.input_shape(1);
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank < 1) refuse("{} is not the shape of an image", to_string(size));
  ops::require_float(theta);
  ops::require_shape(theta, {size[0], rank, rank + 1});
  const bool corners = node.flag("align_corners");

  Shape shape = ops::appended(size, rank);
  shape.erase(shape.begin() + 1);
  return node.builder().compute(shape, [&](const te::Indices& at) {
    Expr sum = theta({at[0], at.back(), rank});
    for (int i = 0; i < rank; ++i) {  // from the innermost
      const Expr span = te::cast(sum.type(), greater(shape[rank - i] - (corners ? 1 : 0), 1));
      const Expr position =
          (te::cast(sum.type(), at[rank - i]) + like(sum, corners ? 0 : 0.5)) * (like(sum, 2) / span) -
          like(sum, 1);
      sum = sum + theta({at[0], at.back(), i}) * position;
    }
    return sum;
  });
}

Results deform_conv(Call& node) {
  const Tensor x = node.input(0);
  const Tensor weights = node.input(1);
  const Tensor offsets = node.input(2);
  const ops::Sliding sliding(x, given_windows(node, kernel_shape(node, weights)));
  const int rank = x.rank() - 2;
  const Dim taps = element_count(sliding.taps());
  const Dim pixels = element_count(sliding.positions());

  // Each group of channels with offsets of its own is sampled as an image of its own.
  const int64_t fields = node.integer("offset_group", 1);
  Shape images = x.shape();
  images[0] = x.dim(0) * fields;
  images[1] = ops::split_axis(x, 1, fields).dim(2);
  ops::require_same_type(x, offsets);
  ops::require_shape(offsets, sliding.result_shape(taps * fields * rank));
  const Tensor shifts = ops::reshape(offsets, {images[0], taps, rank, pixels});
  std::vector<Tensor> coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    coordinates.push_back(node.builder().compute({images[0], taps, pixels}, [&](const te::Indices& at) {
      te::Indices result = te::unflatten(at[2], sliding.positions());
      result.insert(result.begin(), 2, 0);
      return te::cast(x.type(), sliding.source(result, 0, te::unflatten(at[1], sliding.taps()))[axis + 2]) +
             shifts({at[0], at[1], axis, at[2]});
    }));
  }
  Tensor columns = ops::sample(ops::reshape(x, images), coordinates, {.border = std::nullopt});
  if (const auto mask = node.optional_input(4))
    columns = ops::multiply(columns, ops::reshape(*mask, {images[0], 1, taps, pixels}));

  const int64_t groups = node.integer("group", 1);
  const Dim depth = weights.dim(1) * taps;
  const Tensor filters = ops::split_axis(ops::reshape(weights, {weights.dim(0), depth}), 0, groups);
  const Tensor y =
      ops::reshape(ops::matmul(filters, ops::reshape(columns, {x.dim(0), groups, depth, pixels})),
                   sliding.result_shape(weights.dim(0)));
  return node.optional_input(3) ? ops::map_channels(y, node.input(3), std::plus()) : y;
}

Results roi_align(Call& node) {
  node.choice<bool>("mode", {{"avg", true}});
  const Shape counts = frontend::as_shape(
      {node.integer("output_height", 1), node.integer("output_width", 1), node.integer("sampling_ratio", 0)});
  const bool is_centred = node.choice<bool>("coordinate_transformation_mode",
                                            {{"half_pixel", true}, {"output_half_pixel", false}});
  return ops::roi_align(node.input(0), node.input(1), node.input(2),
                        {.height = counts[0].value(),
                         .width = counts[1].value(),
                         .samples = counts[2] == 0 ? std::nullopt : std::optional(counts[2].value()),
                         .scale = node.real("spatial_scale", 1),
                         .is_centred = is_centred && node.opset() >= 16});
}

constexpr auto kConverters = std::to_array<Converter>({
    {"AffineGrid", affine_grid},
    {"DeformConv", deform_conv},
    {"GridSample", grid_sample},
    {"RoiAlign", roi_align},
});

}  // namespace

std::span<const Converter> sampling_converters() { return kConverters; }

}  // namespace sureshot::onnx
