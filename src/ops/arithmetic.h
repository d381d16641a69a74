#pragma once

#include "graph/builder.h"

/// Elementwise arithmetic. Two operands have one type, and broadcast as in NumPy.
namespace sureshot::ops {

Tensor cast(const Tensor& x, DType type);
/// The same bits, as another type of the same size.
Tensor reinterpret(const Tensor& x, DType type);

Tensor add(const Tensor& a, const Tensor& b);
Tensor subtract(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);
/// Integers round towards zero.
Tensor divide(const Tensor& a, const Tensor& b);
Tensor floor_divide(const Tensor& a, const Tensor& b);
/// The first takes the divisor's sign, as in Python; the second the dividend's, as in C.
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
Tensor scale(const Tensor& x, double factor);
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// Halves go to even.
Tensor round(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

// Integers only. A right shift brings in copies of the sign; a shift by less than 0 shifts all bits out.
Tensor bitwise_and(const Tensor& a, const Tensor& b);
Tensor bitwise_or(const Tensor& a, const Tensor& b);
Tensor bitwise_xor(const Tensor& a, const Tensor& b);
Tensor bitwise_not(const Tensor& x);
Tensor shift_left(const Tensor& a, const Tensor& b);
Tensor shift_right(const Tensor& a, const Tensor& b);

}  // namespace sureshot::ops
