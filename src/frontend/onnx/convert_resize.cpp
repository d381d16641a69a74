#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/onnx/converters.h"
#include "ops/require.h"
#include "ops/resize.h"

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
    stretches.push_back({axes[i], truncated(scale * extent_of(x, axes[i])), scale});
  }
  return stretches;
}

std::vector<ops::Stretch> by_sizes(const Tensor& x, const ops::Axes& axes, const Integers& sizes,
                                   AspectRatio policy) {
  require_one_each(sizes.size(), axes);
  std::vector<ops::Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    stretches.push_back({axes[i], sizes[i], static_cast<float>(sizes[i]) / extent_of(x, axes[i])});
  }
  if (policy == AspectRatio::Stretch || stretches.empty()) return stretches;

  const auto [least, most] = std::ranges::minmax(stretches, {}, &ops::Stretch::scale);
  const float scale = policy == AspectRatio::NotLarger ? least.scale : most.scale;
  for (ops::Stretch& stretch : stretches) {
    stretch = {stretch.axis, truncated(std::round(scale * extent_of(x, stretch.axis))), scale};
  }
  return stretches;
}

std::vector<ops::Stretch> read_stretches(Call& node) {
  const Tensor x = node.input(0);
  const std::optional<Integers> listed = node.find<Integers>("axes");
  const ops::Axes axes = listed ? ops::resolve_axes(*listed, x.rank()) : ops::axes_between(0, x.rank());
  const auto policy =
      node.choice<AspectRatio>("keep_aspect_ratio_policy", {{"stretch", AspectRatio::Stretch},
                                                            {"not_larger", AspectRatio::NotLarger},
                                                            {"not_smaller", AspectRatio::NotSmaller}});
  // An empty tensor stands for an input that is left out.
  const auto is_given = [&](size_t i) {
    return node.optional_input(i) && element_count(node.input(i).shape()) != 0;
  };
  const bool has_scales = is_given(2);
  if (has_scales == is_given(3)) refuse("needs either scales or sizes");
  if (!has_scales) return by_sizes(x, axes, node.known_integers(3), policy);
  ops::require_float(node.input(2));
  return by_scales(x, axes, node.known_input(2));
}

Results resize(Call& node) {
  if (node.opset() < 11) refuse("opset 10 leaves its rounding open; export the model with opset 11 or later");
  node.choice<bool>("mode", {{"nearest", true}});
  // These concern the other modes, and tf_crop_and_resize, as does the region of interest.
  node.ignore({"antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"});
  node.optional_input(1);

  const auto coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                                    {{"half_pixel", Coordinates::HalfPixel},
                                                     {"pytorch_half_pixel", Coordinates::HalfPixelOrFirst},
                                                     {"asymmetric", Coordinates::Asymmetric},
                                                     {"align_corners", Coordinates::AlignCorners}});
  const auto rounding = node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                               {"round_prefer_ceil", Rounding::HalfUp},
                                                               {"floor", Rounding::Down},
                                                               {"ceil", Rounding::Up}});
  return ops::resize_nearest(node.input(0), read_stretches(node), coordinates, rounding);
}

constexpr auto kConverters = std::to_array<Converter>({{"Resize", resize}});

}  // namespace

std::span<const Converter> resize_converters() { return kConverters; }

}  // namespace sureshot::onnx
