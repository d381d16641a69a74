#pragma once

#include "ops/arithmetic.h"
#include "ops/require.h"

namespace sureshot::onnx {

/// Adds an operand that is optional, and may not change the shape.
inline Tensor add_bias(const Tensor& x, const std::optional<Tensor>& bias) {
  if (bias) ops::require_broadcasts_to(*bias, x.shape());
  return bias ? ops::add(x, *bias) : x;
}

}  // namespace sureshot::onnx
