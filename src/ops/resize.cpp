#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/axes.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

// Coordinates are worked out in float32, as the frameworks do. More precision would break ties differently.
float coordinate_of(int64_t position, int64_t extent, const Stretch& stretch, Coordinates coordinates) {
  const auto i = static_cast<float>(position);
  const auto last = static_cast<float>(stretch.size - 1);
  switch (coordinates) {
    case Coordinates::Asymmetric: return i / stretch.scale;
    case Coordinates::HalfPixel: return (i + 0.5F) / stretch.scale - 0.5F;
    case Coordinates::HalfPixelOrFirst: return last == 0 ? 0 : (i + 0.5F) / stretch.scale - 0.5F;
    case Coordinates::AlignCorners: return last == 0 ? 0 : i * static_cast<float>(extent - 1) / last;
  }
  bug("unknown coordinates");
}

double rounded(double coordinate, Rounding rounding) {
  switch (rounding) {
    case Rounding::Down: return std::floor(coordinate);
    case Rounding::Up: return std::ceil(coordinate);
    case Rounding::HalfDown: return std::ceil(coordinate - 0.5);
    case Rounding::HalfUp: return std::floor(coordinate + 0.5);
  }
  bug("unknown rounding");
}

Tensor resize_axis(const Tensor& x, const Stretch& stretch, Coordinates coordinates, Rounding rounding) {
  const int axis = stretch.axis;
  const int64_t extent = x.dim(axis).value();
  if (extent == 0 || stretch.size < 1 || !(stretch.scale > 0)) {
    refuse("cannot resize axis {} of {} to {}", axis, to_string(x.shape()), stretch.size);
  }

  // The usual case, a whole factor, repeats each element alike and needs no table.
  const int64_t factor = stretch.size / extent;
  bool repeats = stretch.size % extent == 0;
  std::vector<int64_t> sources(stretch.size);
  for (int64_t i = 0; i < stretch.size; ++i) {
    const double nearest = rounded(coordinate_of(i, extent, stretch, coordinates), rounding);
    sources[i] = static_cast<int64_t>(std::clamp(nearest, 0.0, static_cast<double>(extent - 1)));
    repeats = repeats && sources[i] == i / factor;
  }
  if (!repeats) return gather(x, integers(x.builder(), std::move(sources)), axis);
  if (factor == 1) return x;
  return x.builder().compute(with_axis(x.shape(), axis, stretch.size), [&](const te::Indices& at) {
    return x(with_axis(at, axis, te::floor_div(at[axis], factor)));
  });
}

}  // namespace

Tensor resize_nearest(const Tensor& x, const std::vector<Stretch>& stretches, Coordinates coordinates,
                      Rounding rounding) {
  Tensor result = x;
  for (const Stretch& stretch : stretches) result = resize_axis(result, stretch, coordinates, rounding);
  return result;
}

}  // namespace sureshot::ops
