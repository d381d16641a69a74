#include "ops/axes.h"

#include <algorithm>

#include "support/error.h"
#include "support/mismatch.h"

namespace sureshot::ops {

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("a tensor of rank {} has no axis {}", rank, axis);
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

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto dim = result.end() - std::ssize(shorter);
  for (const Dim& other : shorter) {
    if (*dim == 1) *dim = other;
    if (other != 1 && other != *dim) {
      refuse_unequal(
          {*dim}, {other},
          fmt::format("the shapes {} and {} do not broadcast together", to_string(a), to_string(b)));
    }
    ++dim;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const auto fits = [](const Dim& a, const Dim& b) { return a == 1 || a == b; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

te::Indices broadcast_indices(const Shape& shape, std::span<const te::Expr> at) {
  te::Indices indices(at.end() - std::ssize(shape), at.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) indices[axis] = 0;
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
