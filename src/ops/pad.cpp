#include "ops/pad.h"

#include <algorithm>

#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// A tensor less its negative margins, and the positive ones that are still to add.
struct Cropped {
  Tensor kept;
  std::vector<Margins> margins;
  Shape padded_shape;
};

Cropped crop(const Tensor& x, std::vector<Margins> margins) {
  require_rank(x, static_cast<int>(margins.size()));
  std::vector<Slice> slices;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    auto& [before, after] = margins[axis];
    const Dim start = greater(0 - before, 0);
    const Dim count = x.dim(axis) - start - greater(0 - after, 0);
    if (count != x.dim(axis) && !never_exceeds(0, count)) {
      refuse("the pads {} and {} remove more than axis {} of {} holds", to_string(before), to_string(after),
             axis, to_string(x.shape()));
    }
    before = greater(before, 0);
    after = greater(after, 0);
    slices.push_back({.axis = axis, .start = start, .count = count});
    shape.push_back(count + before + after);
  }
  return {slice(x, slices), std::move(margins), std::move(shape)};
}

}  // namespace

Expr fold_back(const Expr& index, const Dim& extent, Border border) {
  if (extent == 1) return 0;
  const Dim last = extent - 1;
  switch (border) {
    case Border::Edge: return te::min(te::max(index, 0), last);
    case Border::Wrap: return te::mod(index, extent);
    case Border::Reflect: {
      const Expr phase = te::mod(index, last * 2);
      return te::min(phase, Expr(last * 2) - phase);
    }
    case Border::Mirror: {
      const Expr phase = te::mod(index, extent * 2);
      return te::min(phase, Expr(extent + last) - phase);
    }
  }
  bug("unknown border");
}

Tensor pad(const Tensor& x, const std::vector<Margins>& margins, const Tensor& value) {
  require_same_type(x, value);
  const Tensor filler = reshape(value, {});
  const Cropped cropped = crop(x, margins);
  const Tensor& kept = cropped.kept;
  if (kept.shape() == cropped.padded_shape) return kept;
  if (element_count(kept.shape()) == 0) return broadcast_to(filler, cropped.padded_shape);
  return x.builder().compute(cropped.padded_shape, [&](te::Indices at) {
    Expr inside = te::boolean(true);
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (kept.dim(axis) == cropped.padded_shape[axis]) continue;
      at[axis] = at[axis] - cropped.margins[axis].before;
      inside = inside && at[axis] >= 0 && at[axis] < kept.dim(axis);
    }
    return guard(inside, kept(at), filler({}));
  });
}

Tensor pad(const Tensor& x, const std::vector<Margins>& margins, Border border) {
  const Cropped cropped = crop(x, margins);
  const Tensor& kept = cropped.kept;
  if (kept.shape() == cropped.padded_shape) return kept;
  if (element_count(kept.shape()) == 0 && element_count(cropped.padded_shape) != 0) {
    refuse("the empty tensor {} has no border to repeat", to_string(kept.shape()));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim extent = kept.dim(axis);
    if (!extent.is_constant() && extent != cropped.padded_shape[axis] && !never_exceeds(1, extent))
      refuse("axis {} of {} may be empty, and then has no border to repeat", axis, to_string(kept.shape()));
  }
  return x.builder().compute(cropped.padded_shape, [&](te::Indices at) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (kept.dim(axis) == cropped.padded_shape[axis]) continue;
      at[axis] = fold_back(at[axis] - cropped.margins[axis].before, kept.dim(axis), border);
    }
    return kept(at);
  });
}

Tensor keep_triangle(const Tensor& x, Triangle triangle, const Tensor& diagonal) {
  require_rank_at_least(x, 2);
  require_type(diagonal, DType::I64);
  const Tensor limit = reshape(diagonal, {});
  return x.builder().compute(x.shape(), [&](const te::Indices& at) {
    const Expr offset = at[x.rank() - 1] - at[x.rank() - 2];
    const Expr element = x(at);
    return select(triangle == Triangle::Upper ? offset >= limit({}) : offset <= limit({}), element,
                  like(element, 0));
  });
}

}  // namespace sureshot::ops
