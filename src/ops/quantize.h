#pragma once

#include "graph/builder.h"

/// Integers that stand for floats. Scales and zero points broadcast to `x`.
namespace sureshot::ops {

/// `x - zero` in the given type. A zero point that is missing, or known to be 0, costs nothing.
Tensor centre(const Tensor& x, const std::optional<Tensor>& zero, DType type = DType::I32);

/// `matmul(a, b) * scale` in the scale's type, from the exact sums of centred integers.
Tensor scaled_matmul(const Tensor& a, const Tensor& b, const Tensor& scale);

/// `(x - zero) * scale`, in the scale's type.
Tensor dequantize(const Tensor& x, const Tensor& scale, const std::optional<Tensor>& zero);
/// `round(x / scale) + zero`, saturated to the type of `zero`. Halves go to even.
Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero);

struct Quantized {
  Tensor values;
  Tensor scale;
  Tensor zero;
};

/// To uint8, over the tensor's own range with 0 included.
Quantized quantize_to_fit(const Tensor& x);

}  // namespace sureshot::ops
