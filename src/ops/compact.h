#pragma once

#include "graph/builder.h"

/// Operators whose results have a size that the data decides.
namespace sureshot::ops {

/// For each line along a mask's last axis, the positions that are true, in order, and their count. The lines
/// of `positions` are as long as the longest count; past its own, a line repeats a position that exists.
struct Found {
  Tensor positions;
  Tensor counts;  ///< with 1 for the last axis
};
Found find_true(const Tensor& mask);

/// The indices of the elements that are not zero: [rank, count].
Tensor nonzero(const Tensor& x);

/// The slices along an axis for which a vector of bools is true. It may be shorter than the axis.
Tensor compress(const Tensor& x, const Tensor& condition, int axis);

struct Unique {
  Tensor values;
  Tensor firsts;   ///< where each value first occurs
  Tensor numbers;  ///< of each slice's value
  Tensor counts;
};
/// The distinct slices along an axis: ascending, or in the order in which they first occur.
Unique unique(const Tensor& x, int axis, bool sorted);

}  // namespace sureshot::ops
