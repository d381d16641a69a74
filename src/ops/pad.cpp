#include "ops/pad.h"

#include <algorithm>

#include "ops/map.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"
#include "support/error.h"
#include "te/simplify.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// The part of an axis that is kept, and where it begins in the result.
struct Kept {
  int axis = 0;
  Expr first;
  Expr count;
  Expr place;
  bool has_margins = true;
};

struct Padding {
  Shape shape;
  std::vector<Kept> changed;
};

Padding plan_padding(const Tensor& x, const std::vector<Margins>& margins) {
  require_rank(x, static_cast<int>(margins.size()));
  Builder& builder = x.builder();
  Padding padding{x.shape()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr before = within_reach(margins[axis].before);
    const Expr after = within_reach(margins[axis].after);
    if (before == 0 && after == 0) continue;
    const Expr first = max(-before, 0);
    const Expr count = te::simplify(Expr(x.dim(axis)) - first - max(-after, 0), {});
    require_that(
        builder, count >= 0,
        fmt::format("the pads {} and {} remove more than axis {} of {} holds", describe(builder, before),
                    describe(builder, after), axis, to_string(x.shape())));
    padding.shape[axis] = builder.size_from(before + after + x.dim(axis));
    padding.changed.push_back(
        {axis, first, count, max(before, 0), builder.formula_for(count) != padding.shape[axis]});
  }
  return padding;
}

}  // namespace

Expr fold_back(const Expr& index, const Expr& extent, Border border) {
  if (extent == 1) return 0;
  const Expr last = extent - 1;
  switch (border) {
    case Border::Edge: return te::min(te::max(index, 0), last);
    case Border::Wrap: return te::mod(index, extent);
    case Border::Reflect: {
      const Expr phase = te::mod(index, last * 2);
      return te::min(phase, last * 2 - phase);
    }
    case Border::Mirror: {
      const Expr phase = te::mod(index, extent * 2);
      return te::min(phase, extent + last - phase);
    }
  }
  bug("unknown border");
}

Tensor pad(const Tensor& x, const std::vector<Margins>& margins, const Tensor& value) {
  require_same_type(x, value);
  const Tensor filler = reshape(value, {});
  const Padding padding = plan_padding(x, margins);
  if (padding.changed.empty()) return x;
  if (element_count(x.shape()) == 0 || std::ranges::count(padding.changed, Expr(0), &Kept::count) > 0)
    return broadcast_to(filler, padding.shape);
  return x.builder().compute(padding.shape, [&](te::Indices at) {
    Expr inside = te::boolean(true);
    for (const Kept& kept : padding.changed) {
      const Expr position = at[kept.axis] - kept.place;
      if (kept.has_margins) inside = inside && position >= 0 && position < kept.count;
      at[kept.axis] = position + kept.first;
    }
    return guard(inside, x(at), filler({}));
  });
}

Tensor pad(const Tensor& x, const std::vector<Margins>& margins, Border border) {
  const Padding padding = plan_padding(x, margins);
  if (padding.changed.empty()) return x;
  for (const Kept& kept : padding.changed) {
    if (!kept.has_margins) continue;
    require_something_to_read(
        x.builder(), kept.count, padding.shape,
        fmt::format("axis {} of {} is empty, and has no border to repeat", kept.axis, to_string(x.shape())));
  }
  return x.builder().compute(padding.shape, [&](te::Indices at) {
    for (const Kept& kept : padding.changed) {
      const Expr position = at[kept.axis] - kept.place;
      at[kept.axis] = (kept.has_margins ? fold_back(position, kept.count, border) : position) + kept.first;
    }
    return x(at);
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
