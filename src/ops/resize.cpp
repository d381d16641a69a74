#include "ops/resize.h"

#include <bit>

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/require_values.h"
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
  if (stretch.scale) return *stretch.scale;
  const std::optional<Dim> factor = exact_div(stretch.size, extent);
  return te::simplify(
      factor && !extent.is_constant() ? length(*factor) : length(stretch.size) / length(extent), {});
}

Expr step_of(const Stretch& stretch, const Dim& extent) {
  const std::optional<Dim> factor = exact_div(stretch.size, extent);
  return factor && factor->is_constant() ? real(1) / length(*factor) : length(extent) / length(stretch.size);
}

Expr coordinate_of(const Expr& i, const Dim& extent, const Stretch& stretch, Coordinates coordinates) {
  const Expr last = length(stretch.size - 1);
  const Expr is_single = equal(Expr(stretch.size), 1);
  const Expr step = coordinates == Coordinates::AlignCorners ? length(extent - 1) / max(last, real(1))
                                                             : step_of(stretch, extent);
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
    case Coordinates::HalfPixelUnshifted:  // the only kind that would move an axis whose size stays
      return select(equal(scale_of(stretch, extent), real(1)), i, centre);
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

Expr rounded(const Expr& coordinate, const Expr& scale, Rounding rounding) {
  const Expr below = floor(coordinate);
  switch (rounding) {
    case Rounding::Down: return below;
    case Rounding::Up: return ceil(coordinate);
    case Rounding::UpIfShrinking: return select(scale < real(1), ceil(coordinate), below);
    case Rounding::HalfDown: return select(coordinate - below <= real(0.5), below, below + real(1));
    case Rounding::HalfUp: return select(coordinate - below < real(0.5), below, below + real(1));
  }
  bug("unknown rounding");
}

Tensor nearest(const Tensor& x, const Stretch& stretch, const Builder::Element& coordinate,
               Rounding rounding) {
  const int axis = stretch.axis;
  const auto source = [&](const te::Indices& at, const Dim& extent) {
    return clamp(te::cast(DType::I64, rounded(coordinate(at), scale_of(stretch, x.dim(axis)), rounding)), 0,
                 extent - 1);
  };

  // The usual case, a whole factor, repeats each element alike and needs no table. If the coordinates do not
  // depend on a symbol, what holds for the longest axis holds for any. An open one is judged by its start,
  // unless a step that is not exact would drift further on.
  constexpr int64_t kStart = 4;
  const Dim extent = x.dim(axis);
  const Dim factor = exact_div(stretch.size, extent).value_or(0);
  const bool may_repeat =
      factor.is_constant() && factor.value() > 0 &&
      !(extent.is_open() && stretch.by_steps && !std::has_single_bit<uint64_t>(factor.value()));
  const Dim tried = extent.is_open() ? kStart : extent.most();
  const auto longest = [&](const te::Indices& at) { return source(at, tried); };
  const auto known =
      may_repeat ? x.builder().known_elements(x.builder().compute({tried * factor}, longest)) : std::nullopt;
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
  if (stretch.size == extent && stretch.scale.value_or(real(1)) == real(1) && !crops) return x;
  const std::string reason =
      fmt::format("cannot resize axis {} of {} to {}", axis, to_string(x.shape()), to_string(stretch.size));
  x.builder().require_at_most(1, extent, reason);
  x.builder().require_at_most(stretch.size.is_constant() ? 1 : 0, stretch.size, reason);

  const auto coordinate = [&](const te::Indices& at) {
    return coordinate_of(te::cast(DType::F32, at[0]), extent, stretch, how.coordinates);
  };
  const Tensor coordinates = x.builder().compute({stretch.size}, coordinate);
  Filter filter = how.filter;
  if (how.antialias) {
    const Expr scale = te::cast(DType::F64, scale_of(stretch, extent));
    filter.width = te::simplify(max(filter.width, filter.width / scale), {});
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

Dim scaled_size(Builder& builder, const Dim& extent, const Expr& scale) {
  if (scale == real(1)) return extent;
  const auto size_for = [&](const Dim& size) { return te::cast(DType::I64, length(size) * scale); };
  const bool is_bounded = scale.op() == te::Op::Const && !extent.is_open();
  return builder.size_from(size_for(extent),
                           is_bounded ? builder.formula_for(size_for(extent.most())) : std::nullopt);
}

}  // namespace

Stretch stretch_by(const Tensor& x, int axis, const Expr& scale) {
  require_that(
      x.builder(), scale > real(0),
      fmt::format("cannot resize axis {} of {} by a scale that is not positive", axis, to_string(x.shape())));
  return {axis, scaled_size(x.builder(), x.dim(axis), scale), scale};
}

Tensor resize(const Tensor& x, const std::vector<Stretch>& stretches, const Resizing& how) {
  if (!is_float(x.type()) && how.filter.kind != Filter::Kind::Nearest)
    return cast(round(resize(cast(x, size_of(x.type()) < 4 ? DType::F32 : DType::F64), stretches, how)),
                x.type());
  Tensor result = x;
  for (const Stretch& stretch : stretches) result = resize_axis(result, stretch, how);
  return result;
}

}  // namespace sureshot::ops
