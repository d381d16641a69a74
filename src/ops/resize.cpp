#include "ops/resize.h"

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/view.h"
#include "support/error.h"
#include "te/simplify.h"

namespace sureshot::ops {
namespace {

using te::Expr;

// Coordinates are worked out in float32, as the frameworks do. More precision would break ties differently.
Expr real(double value) { return te::constant(DType::F32, value); }

Expr length(const Dim& size) { return te::cast(DType::F32, size); }

Expr scale_of(const Stretch& stretch, const Dim& extent) {
  if (stretch.scale) return real(*stretch.scale);
  const std::optional<Dim> factor = exact_div(stretch.size, extent);
  return te::simplify(
      factor && !extent.is_constant() ? length(*factor) : length(stretch.size) / length(extent), {});
}

Expr coordinate_of(const Expr& i, const Dim& extent, const Stretch& stretch, Coordinates coordinates) {
  const Expr last = length(stretch.size - 1);
  const Expr is_single = equal(Expr(stretch.size), 1);
  const Expr step = coordinates == Coordinates::AlignCorners ? length(extent - 1) / max(last, real(1))
                                                             : length(extent) / length(stretch.size);
  const auto scaled = [&](const Expr& x) {
    return stretch.by_steps ? x * step : x / scale_of(stretch, extent);
  };
  const Expr centre = scaled(i + real(0.5));
  switch (coordinates) {
    case Coordinates::Asymmetric: return scaled(i);
    case Coordinates::HalfPixel: return centre - real(0.5);
    case Coordinates::HalfPixelOrFirst: return select(is_single, real(0), centre - real(0.5));
    case Coordinates::HalfPixelCentred: {
      const auto wide = [](const Expr& x) { return te::cast(DType::F64, x); };
      const Expr share = wide(stretch.size) / wide(length(extent) * scale_of(stretch, extent));
      return te::cast(DType::F32, wide(extent) / wide(2) * (wide(1) - share)) + centre - real(0.5);
    }
    case Coordinates::HalfPixelUnshifted: return centre;
    case Coordinates::AlignCorners:
      return stretch.by_steps ? scaled(i) : select(is_single, real(0), i * length(extent - 1) / last);
    case Coordinates::Crop: {
      const auto end = [&](int side) { return te::cast(DType::F32, stretch.region.value()({side})); };
      const Expr span = length(extent - 1);
      return select(is_single, real(0.5) * (end(0) + end(1)) * span,
                    end(0) * span + i * (end(1) - end(0)) * span / last);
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

Tensor nearest(const Tensor& x, const Stretch& stretch, const Builder::Element& coordinate,
               Rounding rounding) {
  const int axis = stretch.axis;
  const auto source = [&](const te::Indices& at, const Dim& extent) {
    return clamp(te::cast(DType::I64, rounded(coordinate(at), rounding)), 0, extent - 1);
  };

  // The usual case, a whole factor, repeats each element alike and needs no table. If the coordinates do not
  // depend on a symbol, what holds for the longest axis holds for any.
  const Dim factor = exact_div(stretch.size, x.dim(axis)).value_or(0);
  const auto longest = [&](const te::Indices& at) { return source(at, x.dim(axis).most()); };
  const auto known = factor.is_constant() && factor != 0
                         ? x.builder().known_elements(x.builder().compute({stretch.size.most()}, longest))
                         : std::nullopt;
  bool repeats = known.has_value();
  for (int64_t i = 0; repeats && i < known->size(); ++i) repeats = (*known)[i].integer == i / factor.value();
  if (repeats) return repeat(x, axis, factor.value(), stretch.size);

  const Tensor sources =
      x.builder().compute({stretch.size}, [&](const auto& at) { return source(at, x.dim(axis)); });
  return x.builder().compute(with_axis(x.shape(), axis, stretch.size), [&](const te::Indices& at) {
    return x(with_axis(at, axis, sources({at[axis]})));
  });
}

Tensor resize_axis(const Tensor& x, const Stretch& stretch, const Resizing& how) {
  const int axis = stretch.axis;
  const Dim extent = x.dim(axis);
  const bool crops = how.coordinates == Coordinates::Crop;
  if (stretch.size == extent && stretch.scale.value_or(1) == 1 && !crops) return x;
  if (!never_exceeds(1, extent) || !never_exceeds(1, stretch.size) || !(stretch.scale.value_or(1) > 0))
    refuse("cannot resize axis {} of {} to {}", axis, to_string(x.shape()), to_string(stretch.size));

  const auto coordinate = [&](const te::Indices& at) {
    return coordinate_of(te::cast(DType::F32, at[0]), extent, stretch, how.coordinates);
  };
  const Tensor coordinates = x.builder().compute({stretch.size}, coordinate);
  Filter filter = how.filter;
  if (how.antialias) {
    const Expr scale = scale_of(stretch, extent);
    if (scale.op() != te::Op::Const) refuse("antialiasing needs a scale that is known when compiling");
    filter.width = std::max(1.0, 1.0 / scale.value().real);
  }
  const Tensor result = filter.kind == Filter::Kind::Nearest ? nearest(x, stretch, coordinate, how.rounding)
                                                             : interpolate(x, axis, coordinates, filter);
  if (!crops) return result;
  return x.builder().compute(result.shape(), [&](const te::Indices& at) {
    const Expr place = coordinates({at[axis]});
    return select(place < real(0) || place > length(extent - 1), te::constant(x.type(), how.beyond),
                  result(at));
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
