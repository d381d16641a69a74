#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/builder.h"

namespace sureshot::ops {

/// Distinct axes of one tensor, each in [0, rank). Operators take axes in this form.
using Axes = std::vector<int>;

/// Checks an axis that a model gives. A negative one counts from the end.
int resolve_axis(int64_t axis, int rank);
/// Likewise, in the order given. Refuses an axis that is listed twice.
Axes resolve_axes(std::span<const int64_t> axes, int rank);

/// The axes from `first` up to, but without, `last`.
Axes axes_between(int first, int last);
bool contains(const Axes& axes, int axis);

/// Whether a size is 1 in every run in which it is not 0, as that of `x[:1]` is.
bool is_stretchable(const Dim& size);

/// The shape that NumPy's broadcasting gives both. Other sizes than stretchable ones are required to be
/// equal, even in a run where one of them is 1.
Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b);

/// Where a tensor of this shape holds the element that broadcasting puts at `at`.
te::Indices broadcast_indices(const Shape& shape, std::span<const te::Expr> at);

/// `values` with the one for `axis` replaced. Serves shapes and indices.
template <typename T>
std::vector<T> with_axis(std::vector<T> values, int axis, const typename std::vector<T>::value_type& value) {
  values[axis] = value;
  return values;
}

template <typename T>
std::vector<T> appended(std::vector<T> values, const typename std::vector<T>::value_type& value) {
  values.push_back(value);
  return values;
}

/// The permutation that takes the axis `from` to the place `to`, and leaves the others in order.
Axes moving_axis(int rank, int from, int to);

}  // namespace sureshot::ops
