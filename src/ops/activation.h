#pragma once

#include "graph/builder.h"

/// Activation functions. Each passes NaN on, and stays finite for large arguments where its value does.
namespace sureshot::ops {

Tensor relu(const Tensor& x);
/// `slope * x` below zero. The slope broadcasts to `x`.
Tensor leaky_relu(const Tensor& x, const Tensor& slope);
/// `x` above the threshold, and else 0.
Tensor thresholded_relu(const Tensor& x, double threshold);
/// `alpha * x + beta`, clipped to [0, 1].
Tensor hard_sigmoid(const Tensor& x, double alpha, double beta);
Tensor hard_swish(const Tensor& x);
Tensor softsign(const Tensor& x);
/// `alpha * (exp(x) - 1)` below zero.
Tensor elu(const Tensor& x, double alpha);
Tensor gelu(const Tensor& x);
/// GELU's approximation by `tanh`.
Tensor gelu_tanh(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor mish(const Tensor& x);
/// `x * sigmoid(alpha * x)`.
Tensor swish(const Tensor& x, double alpha);

}  // namespace sureshot::ops
