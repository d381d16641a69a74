#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// NumPy's `matmul`: [..., M, K] times [..., K, N], with the leading axes broadcast. A vector stands for a
/// row on the left and for a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Each row of `x`, [M, K], times those of the matrices, [G, K, N], that its row of `groups`, [M, S],
/// numbers. The result is [M, S, N]. A number outside [0, G) fails the run.
Tensor grouped_matmul(const Tensor& x, const Tensor& matrices, const Tensor& groups);

/// Swaps the last two axes.
Tensor transpose_matrices(const Tensor& x);

/// Of each matrix in [..., N, N], by elimination with pivots, in float64.
Tensor determinant(const Tensor& x);

}  // namespace sureshot::ops
