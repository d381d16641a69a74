#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/onnx/converters.h"
#include "ops/require.h"
#include "ops/resize.h"
#include "ops/view.h"
#include "te/symbols.h"

namespace sureshot::onnx {
namespace {

using ops::Coordinates;
using ops::Rounding;

/// What to do with `sizes` whose ratios to the input differ from axis to axis.
enum class AspectRatio : uint8_t { Stretch, NotLarger, NotSmaller };

void require_one_each(size_t count, const ops::Axes& axes) {
  if (count != axes.size()) refuse("expects {} scales or sizes, but is given {}", axes.size(), count);
}

float extent_of(const Tensor& x, int axis) { return static_cast<float>(x.dim(axis).value()); }
int64_t truncated(float size) { return te::Scalar::of_real(DType::I64, size).integer; }

std::vector<ops::Stretch> by_scales(const Tensor& x, const ops::Axes& axes,
                                    const std::vector<te::Scalar>& scales) {
  require_one_each(scales.size(), axes);
  std::vector<ops::Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto scale = static_cast<float>(scales[i].real);
    const te::Expr size = te::cast(DType::F32, x.dim(axes[i])) * te::constant(DType::F32, scale);
    const std::optional<Dim> formula =
        size.has_symbols() ? te::as_dim(te::cast(DType::I64, size)) : std::nullopt;
    stretches.push_back({axes[i],
                         formula      ? *formula
                         : scale == 1 ? x.dim(axes[i])
                                      : truncated(scale * extent_of(x, axes[i])),
                         scale});
  }
  return stretches;
}

std::vector<ops::Stretch> by_sizes(const Tensor& x, const ops::Axes& axes, const Shape& sizes,
                                   AspectRatio policy) {
  require_one_each(sizes.size(), axes);
  std::vector<ops::Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) stretches.push_back({axes[i], sizes[i]});
  if (policy == AspectRatio::Stretch || stretches.empty()) return stretches;

  std::vector<float> scales;
  for (size_t i = 0; i < axes.size(); ++i)
    scales.push_back(static_cast<float>(sizes[i].value()) / extent_of(x, axes[i]));
  const float scale = policy == AspectRatio::NotLarger ? std::ranges::min(scales) : std::ranges::max(scales);
  for (ops::Stretch& stretch : stretches) {
    stretch = {stretch.axis, truncated(std::round(scale * extent_of(x, stretch.axis))), scale};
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
  if (!has_scales) return by_sizes(x, axes, node.known_sizes(3), policy);
  ops::require_float(node.input(2));
  return by_scales(x, axes, node.known_input(2));
}

ops::Filter::Kind read_mode(Call& node) {
  using enum ops::Filter::Kind;
  return node.choice<ops::Filter::Kind>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
}

/// Also Resize in opset 10.
Results upsample(Call& node) {
  const Tensor x = node.input(0);
  std::vector<te::Scalar> scales;
  if (node.opset() < 9) {
    for (const float scale : node.required<std::vector<float>>("scales"))
      scales.push_back(te::Scalar::of_real(DType::F32, scale));
  } else {
    scales = node.known_input(1);
  }
  const ops::Filter filter{read_mode(node)};
  const std::vector<ops::Stretch> stretches = by_scales(x, ops::axes_between(0, x.rank()), scales);
  if (filter.kind != ops::Filter::Kind::Nearest)
    return ops::resize(x, stretches, {Coordinates::Asymmetric, filter});

  Tensor y = x;
  for (const ops::Stretch& stretch : stretches) {
    // These opsets leave the rounding open. ONNX Runtime rounds up along an axis that shrinks.
    const Rounding rounding = stretch.scale < 1 ? Rounding::Up : Rounding::Down;
    y = ops::resize(y, {stretch}, {Coordinates::Asymmetric, filter, rounding});
  }
  return y;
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
