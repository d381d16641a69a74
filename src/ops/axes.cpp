#include "ops/axes.h"

#include <algorithm>

#include "ops/require.h"
#include "support/misfit.h"

namespace sureshot::ops {

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse_shapes("a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolve_axes(std::span<const int64_t> axes, int rank) {
  Axes resolved;
  for (const int64_t given : axes) {
    const int axis = resolve_axis(given, rank);
    if (contains(resolved, axis)) refuse("the axis {} is listed twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

Axes axes_between(int first, int last) {
  Axes axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

bool contains(const Axes& axes, int axis) { return std::ranges::find(axes, axis) != axes.end(); }

bool is_stretchable(const Dim& size) { return size.is_constant() ? size == 1 : size.most() <= 1; }

Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b) {
  const auto combine = [&](const Dim& x, const Dim& y) {
    if (x == y || y == 1) return x;
    if (x == 1) return y;
    if (is_stretchable(x) && is_stretchable(y)) return lesser(x, y);
    const std::string reason =
        fmt::format("the shapes {} and {} do not broadcast together", to_string(a), to_string(b));
    if (!is_stretchable(x) && !is_stretchable(y)) return unify(builder, x, y, reason);
    const auto [thin, wide] = is_stretchable(x) ? std::pair(x, y) : std::pair(y, x);
    builder.require_at_most(lesser(wide, 1), thin, reason);
    return wide;
  };
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  std::transform(shorter.rbegin(), shorter.rend(), result.rbegin(), result.rbegin(), combine);
  return result;
}

te::Indices broadcast_indices(const Shape& shape, std::span<const te::Expr> at) {
  te::Indices indices(at.end() - std::ssize(shape), at.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_stretchable(shape[axis])) indices[axis] = 0;
  }
  return indices;
}

Axes moving_axis(int rank, int from, int to) {
  Axes order = axes_between(0, rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

}  // namespace sureshot::ops
