#pragma once

#include "ops/pad.h"

/// Values between a tensor's elements, which lie at the whole coordinates.
namespace sureshot::ops {

/// How the elements round a coordinate are weighed.
struct Filter {
  enum class Kind : uint8_t { Nearest, Linear, Cubic };

  Kind kind = Kind::Linear;
  double cubic_a = -0.75;                        ///< the slope of the cubic at distance 1
  te::Expr width = te::constant(DType::F64, 1);  ///< above 1 it smooths, against aliasing
  /// What lies outside. Without a border it is zeros, or, with `drops_outside`, it does not count.
  std::optional<Border> border = Border::Edge;
  bool drops_outside = false;
};

/// For each coordinate, along a new last axis: the positions to read, and their weights.
struct Taps {
  Tensor positions;
  Tensor weights;

  Dim count() const { return weights.dim(weights.rank() - 1); }
};

/// The product, but 0 for an element that does not count, which may be anything, even an infinity.
te::Expr weighted(const te::Expr& element, const te::Expr& weight);

/// Interpolates along one axis, at a vector of coordinates.
Tensor interpolate(const Tensor& x, int axis, const Tensor& coordinates, const Filter& filter);

/// Interpolates images, [N, C, spatial...], at points. There are coordinates [N, points...] for each spatial
/// axis, and the result is [N, C, points...].
Tensor sample(const Tensor& x, const std::vector<Tensor>& coordinates, const Filter& filter);

}  // namespace sureshot::ops
