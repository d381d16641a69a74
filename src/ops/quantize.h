#pragma once

#include <functional>

#include "graph/builder.h"

/// Integers that stand for floats. Scales and zero points broadcast to `x`.
namespace sureshot::ops {

/// `x - zero` in the given type. A zero point that is missing, or known to be 0, costs nothing.
Tensor centre(const Tensor& x, const std::optional<Tensor>& zero, DType type);

/// Integers, and the zero point that is to be taken from them.
struct Centred {
  Tensor values;
  std::optional<Tensor> zero;
};

using Product = std::function<Tensor(const Tensor&, const Tensor&)>;

/// The exact int32 result of a product, such as `matmul`, each of whose sums has `depth` terms.
Tensor integer_product(const Centred& a, const Centred& b, const Dim& depth, const Product& product);

/// `matmul(a, b) * scale` in float32, where `b` is centred already, so that several products can share it.
Tensor scaled_matmul(const Centred& a, const Tensor& b, const Tensor& scale);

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
