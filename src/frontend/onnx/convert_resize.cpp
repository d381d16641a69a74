#include <array>

#include "frontend/onnx/converters.h"
#include "ops/require.h"
#include "ops/resize.h"
#include "ops/view.h"
#include "te/simplify.h"

namespace sureshot::onnx {
namespace {

using ops::Coordinates;
using ops::Rounding;
using te::Expr;

/// What to do with `sizes` whose ratios to the input differ from axis to axis.
enum class AspectRatio : uint8_t { Stretch, NotLarger, NotSmaller };

void require_one_each(size_t count, const ops::Axes& axes) {
  if (count != axes.size()) refuse("expects {} scales or sizes, but is given {}", axes.size(), count);
}

Expr as_float(const Expr& x) { return te::simplify(te::cast(DType::F32, x), {}); }

std::vector<ops::Stretch> by_scales(const Tensor& x, const ops::Axes& axes, const std::vector<Expr>& scales) {
  require_one_each(scales.size(), axes);
  std::vector<ops::Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i)
    stretches.push_back(ops::stretch_by(x, axes[i], as_float(scales[i])));
  return stretches;
}

std::vector<ops::Stretch> by_sizes(const Tensor& x, const ops::Axes& axes, const Shape& sizes,
                                   AspectRatio policy) {
  require_one_each(sizes.size(), axes);
  std::vector<ops::Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) stretches.push_back({axes[i], sizes[i]});
  if (policy == AspectRatio::Stretch || stretches.empty()) return stretches;

  const auto ratio = [&](size_t i) { return as_float(sizes[i]) / as_float(x.dim(axes[i])); };
  Expr scale = ratio(0);
  for (size_t i = 1; i < axes.size(); ++i)
    scale = policy == AspectRatio::NotLarger ? min(scale, ratio(i)) : max(scale, ratio(i));
  for (ops::Stretch& stretch : stretches) {
    const Expr size = te::cast(DType::F64, scale * as_float(x.dim(stretch.axis)));
    stretch = {stretch.axis, x.builder().size_from(floor(size + te::constant(DType::F64, 0.5))),
               as_float(scale)};
  }
  return stretches;
}

/// An empty tensor stands for an input that is left out.
bool is_given(Call& node, size_t i) {
  return node.optional_input(i) && element_count(node.input(i).shape()) != 0;
}

std::vector<ops::Stretch> read_stretches(Call& node) {
  const Tensor x = node.input(0);
  const ops::Axes axes = node.axes(x);
  const auto policy =
      node.choice<AspectRatio>("keep_aspect_ratio_policy", {{"stretch", AspectRatio::Stretch},
                                                            {"not_larger", AspectRatio::NotLarger},
                                                            {"not_smaller", AspectRatio::NotSmaller}});
  const bool has_scales = is_given(node, 2);
  if (has_scales == is_given(node, 3)) refuse("needs either scales or sizes");
  if (!has_scales) return by_sizes(x, axes, node.input_shape(3), policy);
  ops::require_float(node.input(2));
  return by_scales(x, axes, node.input_numbers(2));
}

ops::Filter::Kind read_mode(Call& node) {
  using enum ops::Filter::Kind;
  return node.choice<ops::Filter::Kind>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
}

/// Also Resize in opset 10.
Results upsample(Call& node) {
  const Tensor x = node.input(0);
  std::vector<Expr> scales;
  if (node.opset() < 9) {
    for (const float scale : node.required<std::vector<float>>("scales"))
      scales.push_back(te::constant(DType::F32, scale));
  } else {
    scales = node.input_numbers(1);
  }
  const ops::Filter filter{read_mode(node)};
  const std::vector<ops::Stretch> stretches = by_scales(x, ops::axes_between(0, x.rank()), scales);
  if (filter.kind != ops::Filter::Kind::Nearest)
    return ops::resize(x, stretches, {Coordinates::Asymmetric, filter});

  // These opsets leave the rounding open.
  return ops::resize(x, stretches, {Coordinates::Asymmetric, filter, Rounding::UpIfShrinking});
}

ops::Resizing read_resizing(Call& node) {
  using enum Coordinates;
  using enum Rounding;
  return {
      .coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                              {{"half_pixel", HalfPixel},
                                               {"pytorch_half_pixel", HalfPixelOrFirst},
                                               {"half_pixel_symmetric", HalfPixelCentred},
                                               {"tf_half_pixel_for_nn", HalfPixelUnshifted},
                                               {"asymmetric", Asymmetric},
                                               {"align_corners", AlignCorners},
                                               {"tf_crop_and_resize", Crop}}),
      .filter = {.kind = read_mode(node),
                 .cubic_a = node.real("cubic_coeff_a", -0.75F),
                 .drops_outside = node.flag("exclude_outside")},
      .rounding = node.choice<Rounding>(
          "nearest_mode",
          {{"round_prefer_floor", HalfDown}, {"round_prefer_ceil", HalfUp}, {"floor", Down}, {"ceil", Up}}),
      .antialias = node.flag("antialias"),
      .beyond = node.real("extrapolation_value", 0)};
}

Results resize(Call& node) {
  if (node.opset() < 11) return upsample(node);
  const Tensor x = node.input(0);
  const ops::Resizing how = read_resizing(node);
  std::vector<ops::Stretch> stretches = read_stretches(node);
  const int64_t count = std::ssize(stretches);
  const bool crops = is_given(node, 1) && how.coordinates == Coordinates::Crop;
  if (crops) ops::require_shape(node.input(1), {2 * count});
  if (!crops && how.coordinates == Coordinates::Crop) refuse("tf_crop_and_resize needs a region");

  for (int64_t i = 0; crops && i < count; ++i)
    stretches[i].region = ops::slice(node.input(1), {{0, i, 2, count}});
  return ops::resize(x, stretches, how);
}

constexpr auto kConverters = std::to_array<Converter>({{"Resize", resize}, {"Upsample", upsample}});

}  // namespace

std::span<const Converter> resize_converters() { return kConverters; }

}  // namespace sureshot::onnx
