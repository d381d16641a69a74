#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// Sequences of complex numbers in float64. Part 0 is the real one.
using Sequences =
    std::function<te::Expr(const te::Indices& batch, const te::Expr& position, const te::Expr& part)>;

/// `sum over n of x[n] * exp(sign * 2 pi i * n * k / length)`, for each k, in O(length * log(length)).
/// With 1 for `parts`, the sequences are real.
///
/// It is Cooley and Tukey's algorithm with large radices, so that each stage is a matrix product. A length
/// with a large prime factor becomes a convolution, by Bluestein's.
Sequences fast_fourier(Builder& builder, const Sequences& x, const Shape& batch, int64_t length,
                       int64_t parts, int sign);

}  // namespace sureshot::ops
