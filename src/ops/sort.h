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
Sorted sort(const Tensor& x, int axis, Order order, const Dim& count);

/// Likewise, for a count that may be an element of a tensor.
Sorted top_k(const Tensor& x, int axis, Order order, const te::Expr& count);

}  // namespace sureshot::ops
