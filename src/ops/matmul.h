#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// NumPy's `matmul`: [..., M, K] times [..., K, N], with the leading axes broadcast. A vector stands for a
/// row on the left and for a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Swaps the last two axes.
Tensor transpose_matrices(const Tensor& x);

/// Of each matrix in [..., N, N], by elimination with pivots, in float64.
Tensor determinant(const Tensor& x);

}  // namespace sureshot::ops
