#include "ops/activation.h"

#include <cmath>
#include <numbers>

#include "ops/arithmetic.h"
#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {

using te::Expr;

Tensor relu(const Tensor& x) {
  require_number(x);
  return map(x, [](const Expr& v) { return max(v, like(v, 0)); });
}

Tensor leaky_relu(const Tensor& x, const Tensor& slope) {
  require_number(x);
  require_same_type(x, slope);
  require_broadcasts_to(slope, x.shape());
  return map(x, slope, [](const Expr& v, const Expr& s) { return select(v < like(v, 0), v * s, v); });
}

Tensor thresholded_relu(const Tensor& x, double threshold) {
  return map_floats(x, [&](const Expr& v) { return select(v <= like(v, threshold), like(v, 0), v); });
}

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  return map_floats(
      x, [&](const Expr& v) { return min(max(v * like(v, alpha) + like(v, beta), like(v, 0)), like(v, 1)); });
}

Tensor hard_swish(const Tensor& x) { return multiply(x, hard_sigmoid(x, 1.0 / 6, 0.5)); }

Tensor softsign(const Tensor& x) {
  return map_floats(x, [](const Expr& v) { return v / (like(v, 1) + abs(v)); });
}

Tensor elu(const Tensor& x, double alpha) {
  return map_floats(x, [&](const Expr& v) {
    return select(v < like(v, 0), like(v, alpha) * (math::exp(v) - like(v, 1)), v);
  });
}

Tensor gelu(const Tensor& x) {
  return map_floats(x, [](const Expr& v) {
    return v * like(v, 0.5) * (like(v, 1) + math::erf(v * like(v, 1 / std::numbers::sqrt2)));
  });
}

Tensor gelu_tanh(const Tensor& x) {
  return map_floats(x, [](const Expr& v) {
    const Expr inner = like(v, std::sqrt(2 / std::numbers::pi)) * (v + like(v, 0.044715) * v * v * v);
    return v * like(v, 0.5) * (like(v, 1) + math::tanh(inner));
  });
}

Tensor softplus(const Tensor& x) {
  return map_floats(x, [](const Expr& v) {  // log(1 + exp(v)), arranged so that exp cannot overflow
    return max(v, like(v, 0)) + math::log1p(math::exp(-abs(v)));
  });
}

Tensor mish(const Tensor& x) { return multiply(x, tanh(softplus(x))); }

Tensor swish(const Tensor& x, double alpha) {
  return map_floats(x, [&](const Expr& v) { return v * math::sigmoid(v * like(v, alpha)); });
}

}  // namespace sureshot::ops
