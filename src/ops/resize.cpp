#include "ops/resize.h"

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

// Coordinates are worked out in float32, as the frameworks do. More precision would break ties differently.
Expr real(double value) { return te::constant(DType::F32, value); }

Expr coordinate_of(const Expr& i, double extent, const Stretch& stretch, Coordinates coordinates) {
  const double last = static_cast<double>(stretch.size - 1);
  const auto scaled = [&](const Expr& x) {
    return stretch.step ? x * real(*stretch.step) : x / real(stretch.scale);
  };
  const Expr centre = scaled(i + real(0.5));
  switch (coordinates) {
    case Coordinates::Asymmetric: return scaled(i);
    case Coordinates::HalfPixel: return centre - real(0.5);
    case Coordinates::HalfPixelOrFirst: return last == 0 ? real(0) : centre - real(0.5);
    case Coordinates::HalfPixelCentred: {
      const double unrounded_size = static_cast<float>(extent * stretch.scale);
      return real(extent / 2 * (1 - (last + 1) / unrounded_size)) + centre - real(0.5);
    }
    case Coordinates::HalfPixelUnshifted: return centre;
    case Coordinates::AlignCorners:
      return last == 0 || stretch.step ? scaled(i) : i * real(extent - 1) / real(last);
    case Coordinates::Crop: {
      const auto end = [&](int side) { return te::cast(DType::F32, stretch.region.value()({side})); };
      const Expr share = last == 0 ? real(0.5) : i / real(last);
      return (end(0) + share * (end(1) - end(0))) * real(extent - 1);
    }
  }
  bug("unknown coordinates");
}

Expr rounded(const Expr& coordinate, Rounding rounding) {
  const Expr below = floor(coordinate);
  switch (rounding) {
    case Rounding::Down: return below;
    case Rounding::Up: return ceil(coordinate);
    case Rounding::HalfDown: return select(coordinate - below <= real(0.5), below, below + real(1));
    case Rounding::HalfUp: return select(coordinate - below < real(0.5), below, below + real(1));
  }
  bug("unknown rounding");
}

Tensor nearest(const Tensor& x, int axis, const Tensor& coordinates, Rounding rounding) {
  const Dim size = coordinates.dim(0);
  const Tensor sources = map(coordinates, [&](const Expr& coordinate) {
    return clamp(te::cast(DType::I64, rounded(coordinate, rounding)), 0, x.dim(axis) - 1);
  });

  // The usual case, a whole factor, repeats each element alike and needs no table.
  const int64_t factor = exact_div(size, x.dim(axis)).value_or(0).value();
  const auto known = factor > 0 ? x.builder().known_elements(sources) : std::nullopt;
  bool repeats = known.has_value();
  for (int64_t i = 0; repeats && i < known->size(); ++i) repeats = (*known)[i].integer == i / factor;
  if (repeats) return repeat(x, axis, factor, size);
  return x.builder().compute(with_axis(x.shape(), axis, size), [&](const te::Indices& at) {
    return x(with_axis(at, axis, sources({at[axis]})));
  });
}

Tensor resize_axis(const Tensor& x, const Stretch& stretch, const Resizing& how) {
  const int axis = stretch.axis;
  const int64_t extent = x.dim(axis).value();
  const bool crops = how.coordinates == Coordinates::Crop;
  if (stretch.size == extent && stretch.scale == 1 && !crops) return x;
  if (extent == 0 || stretch.size < 1 || !(stretch.scale > 0))
    refuse("cannot resize axis {} of {} to {}", axis, to_string(x.shape()), stretch.size);

  const Tensor coordinates = x.builder().compute({stretch.size}, [&](const te::Indices& at) {
    return coordinate_of(te::cast(DType::F32, at[0]), static_cast<double>(extent), stretch, how.coordinates);
  });
  Filter filter = how.filter;
  if (how.antialias) filter.width = std::max(1.0, 1.0 / stretch.scale);
  const Tensor result = filter.kind == Filter::Kind::Nearest ? nearest(x, axis, coordinates, how.rounding)
                                                             : interpolate(x, axis, coordinates, filter);
  if (!crops) return result;
  return x.builder().compute(result.shape(), [&](const te::Indices& at) {
    const Expr coordinate = coordinates({at[axis]});
    return select(coordinate < real(0) || coordinate > real(static_cast<double>(extent - 1)),
                  te::constant(x.type(), how.beyond), result(at));
  });
}

}  // namespace

Tensor resize(const Tensor& x, const std::vector<Stretch>& stretches, const Resizing& how) {
  if (!is_float(x.type()) && how.filter.kind != Filter::Kind::Nearest)
    return cast(round(resize(cast(x, size_of(x.type()) < 4 ? DType::F32 : DType::F64), stretches, how)),
                x.type());
  Tensor result = x;
  for (const Stretch& stretch : stretches) result = resize_axis(result, stretch, how);
  return result;
}

}  // namespace sureshot::ops
