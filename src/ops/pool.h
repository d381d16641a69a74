#pragma once

#include "ops/window.h"

/// Pools over the spatial axes of an [N, C, spatial...] tensor.
namespace sureshot::ops {

/// Padding is never the maximum.
Tensor max_pool(const Tensor& x, const std::vector<Window>& windows);

/// With `count_padding`, the padding counts as zeros. What a rounded-up window covers beyond it never counts.
Tensor average_pool(const Tensor& x, const std::vector<Window>& windows, bool count_padding);

Tensor sum_pool(const Tensor& x, const std::vector<Window>& windows);

/// Where in `x` each window's first maximum lies, counted through all its axes as an int64. With
/// `column_major`, the first spatial axis varies fastest.
Tensor arg_max_pool(const Tensor& x, const Tensor& maxima, const std::vector<Window>& windows,
                    bool column_major);

}  // namespace sureshot::ops
