#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

enum class Transform : uint8_t {
  Forward,
  ForwardHalf,  ///< of a real signal: only the bins up to `length / 2`
  Inverse,
  InverseHalf,  ///< from those bins to the real signal
};

/// The discrete Fourier transform along an axis, cut or padded with zeros to `length`. The last axis holds
/// real parts, or real and imaginary ones.
///
/// It computes in float64. A length that varies takes O(length²), and a fixed one a fast transform.
Tensor fourier(const Tensor& x, int axis, const Dim& length, Transform transform);

}  // namespace sureshot::ops
