#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// The new size of one axis. `scale` is about `size / extent`, but models may give the two apart.
struct Stretch {
  int axis = 0;
  int64_t size = 0;
  float scale = 1;
};

/// Where in the operand the result's position i lies.
enum class Coordinates : uint8_t {
  Asymmetric,        ///< i / scale
  HalfPixel,         ///< (i + 0.5) / scale - 0.5
  HalfPixelOrFirst,  ///< likewise, but 0 if the size is 1
  AlignCorners,      ///< i * (extent - 1) / (size - 1)
};

enum class Rounding : uint8_t { Down, Up, HalfDown, HalfUp };

/// Gives each position the operand's nearest element.
Tensor resize_nearest(const Tensor& x, const std::vector<Stretch>& stretches, Coordinates coordinates,
                      Rounding rounding);

}  // namespace sureshot::ops
