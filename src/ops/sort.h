#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

enum class Order : uint8_t { Ascending, Descending };

struct Sorted {
  Tensor values;
  Tensor positions;  ///< int64: where each value came from
};

/// The first `count` elements of each line along an axis. Equal ones keep their order, and NaN is the
/// greatest.
///
/// It is a merge sort with a map for each level, in which every element of the result finds its source by
/// bisection. Runs are cut to `count`, so the best few of many cost little.
Sorted sort(const Tensor& x, int axis, Order order, const Dim& count);

/// Likewise, for a count that may be an element of a tensor.
Sorted top_k(const Tensor& x, int axis, Order order, const te::Expr& count);

}  // namespace sureshot::ops
