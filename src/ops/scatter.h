#pragma once

#include "graph/builder.h"

/// Operators that give `x` with some elements updated. Updates to one place are combined with it by the
/// reducer; with `Reducer::None` the last one wins. Indices are as for `gather`.
///
/// For few threads, the updates are applied in one pass. For many, they are sorted by their places, and each
/// element of the result looks its own up. Either way no two threads write one element, so a run gives the
/// same bits every time.
namespace sureshot::ops {

/// The reverse of `gather_elements`: `updates` has the shape of `indices`.
Tensor scatter_elements(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                        te::Reducer reducer);

/// The reverse of `gather_slices`, without batch axes.
Tensor scatter_slices(const Tensor& x, const Tensor& indices, const Tensor& updates, te::Reducer reducer);

/// One of those two, with its indices given.
using Scatter = std::function<Tensor(const Tensor& x, const Tensor& updates, te::Reducer reducer)>;

/// The mean of each element and its updates. That of integers is exact, and is rounded down.
Tensor scatter_mean(const Tensor& x, const Tensor& updates, const Scatter& scatter);

}  // namespace sureshot::ops
