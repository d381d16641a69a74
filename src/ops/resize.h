#pragma once

#include "ops/interpolate.h"

namespace sureshot::ops {

/// The new size of one axis.
struct Stretch {
  int axis = 0;
  Dim size;
  std::optional<te::Expr> scale;  ///< a float32 of about `size / extent`, if a model gives the two apart
  /// Multiplies by the distance between positions, as some frameworks do, and so rounds differently.
  bool by_steps = false;
  std::optional<Tensor> region;  ///< for `Coordinates::Crop`: its two ends, where the whole axis is 0 to 1
};

/// To the extent times a float32, which may be an element of a tensor, rounded as float32 and then down.
Stretch stretch_by(const Tensor& x, int axis, const te::Expr& scale);

/// Where in the operand the result's position i lies.
enum class Coordinates : uint8_t {
  Asymmetric,          ///< i / scale
  HalfPixel,           ///< (i + 0.5) / scale - 0.5
  HalfPixelOrFirst,    ///< likewise, but 0 if the size is 1
  HalfPixelCentred,    ///< likewise, but what rounding the size took off is shared by both ends
  HalfPixelUnshifted,  ///< (i + 0.5) / scale
  AlignCorners,        ///< i * (extent - 1) / (size - 1)
  Crop,                ///< likewise, over a region
};

enum class Rounding : uint8_t { Down, Up, HalfDown, HalfUp, UpIfShrinking };

struct Resizing {
  Coordinates coordinates = Coordinates::HalfPixel;
  Filter filter;
  Rounding rounding = Rounding::HalfDown;  ///< for the nearest element
  bool antialias = false;
  double beyond = 0;  ///< where a region lies outside the operand
};

/// Resizes one axis after another. Integers are interpolated as floats, and rounded.
Tensor resize(const Tensor& x, const std::vector<Stretch>& stretches, const Resizing& how);

}  // namespace sureshot::ops
