#pragma once

#include "ops/pad.h"

/// Values between a tensor's elements, which lie at the whole coordinates.
namespace sureshot::ops {

/// How the elements round a coordinate are weighed.
struct Filter {
  enum class Kind : uint8_t { Nearest, Linear, Cubic };

  Kind kind = Kind::Linear;
  double cubic_a = -0.75;  ///< the slope of the cubic at distance 1
  double width = 1;        ///< above 1 it smooths, against aliasing
  /// What lies outside. Without a border it is zeros, or, with `drops_outside`, it does not count.
  std::optional<Border> border = Border::Edge;
  bool drops_outside = false;
};

/// Interpolates along one axis, at a vector of coordinates.
Tensor interpolate(const Tensor& x, int axis, const Tensor& coordinates, const Filter& filter);

/// Interpolates images, [N, C, spatial...], at points. There are coordinates [B, points...] for each spatial
/// axis, and the result is [B, C, points...]. `images` tells each b its image; without it, B is N.
Tensor sample(const Tensor& x, const std::vector<Tensor>& coordinates, const Filter& filter,
              const std::optional<Tensor>& images = std::nullopt);

}  // namespace sureshot::ops
