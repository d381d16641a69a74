#pragma once

#include "graph/builder.h"

/// Elementwise arithmetic. Two operands have one type, and broadcast as in NumPy.
namespace sureshot::ops {

Tensor cast(const Tensor& x, DType type);

Tensor add(const Tensor& a, const Tensor& b);
Tensor subtract(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);
/// Integers round towards zero.
Tensor divide(const Tensor& a, const Tensor& b);
/// Integers only. The first takes the divisor's sign, as in Python; the second the dividend's, as in C.
Tensor floor_remainder(const Tensor& a, const Tensor& b);
Tensor truncated_remainder(const Tensor& a, const Tensor& b);
/// NaN if either is.
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor maximum(const Tensor& a, const Tensor& b);

Tensor negate(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);

// Floats only.
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// Halves go to even.
Tensor round(const Tensor& x);

// float32 only.
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

}  // namespace sureshot::ops
