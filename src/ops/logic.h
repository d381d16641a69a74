#pragma once

#include "graph/builder.h"

/// Elementwise operators that give or take bools. Operands broadcast as in NumPy.
namespace sureshot::ops {

Tensor equal(const Tensor& a, const Tensor& b);
Tensor less(const Tensor& a, const Tensor& b);
Tensor less_equal(const Tensor& a, const Tensor& b);
inline Tensor greater(const Tensor& a, const Tensor& b) { return less(b, a); }
inline Tensor greater_equal(const Tensor& a, const Tensor& b) { return less_equal(b, a); }

Tensor is_nan(const Tensor& x);
/// Whether each element is an infinity of one of the signs asked for.
Tensor is_infinite(const Tensor& x, bool negative = true, bool positive = true);

Tensor logical_not(const Tensor& x);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

Tensor where(const Tensor& condition, const Tensor& then, const Tensor& otherwise);

}  // namespace sureshot::ops
