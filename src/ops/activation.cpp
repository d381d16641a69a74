#include "ops/activation.h"

#include <cmath>
#include <numbers>

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Op;

Tensor map_float32(const Tensor& x, const Unary& function) {
  require_type(x, DType::F32);
  return map(x, function);
}

/// `log(1 + x)` for x >= 0. The quotient makes up for what the sum lost to rounding.
Expr log_one_plus(const Expr& x) {
  const Expr one = like(x, 1);
  const Expr sum = one + x;
  return select(equal(sum, one), x, te::apply(Op::Log, {sum}) * x / (sum - one));
}

}  // namespace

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

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  require_float(x);
  return map(
      x, [&](const Expr& v) { return min(max(v * like(v, alpha) + like(v, beta), like(v, 0)), like(v, 1)); });
}

Tensor hard_swish(const Tensor& x) { return multiply(x, hard_sigmoid(x, 1.0 / 6, 0.5)); }

Tensor softsign(const Tensor& x) {
  require_float(x);
  return map(x, [](const Expr& v) { return v / (like(v, 1) + te::apply(Op::Abs, {v})); });
}

Tensor elu(const Tensor& x, double alpha) {
  return map_float32(x, [&](const Expr& v) {
    return select(v < like(v, 0), like(v, alpha) * (te::apply(Op::Exp, {v}) - like(v, 1)), v);
  });
}

Tensor gelu(const Tensor& x) {
  return map_float32(x, [](const Expr& v) {
    return v * like(v, 0.5) * (like(v, 1) + te::apply(Op::Erf, {v * like(v, 1 / std::numbers::sqrt2)}));
  });
}

Tensor gelu_tanh(const Tensor& x) {
  return map_float32(x, [](const Expr& v) {
    const Expr inner = like(v, std::sqrt(2 / std::numbers::pi)) * (v + like(v, 0.044715) * v * v * v);
    return v * like(v, 0.5) * (like(v, 1) + te::apply(Op::Tanh, {inner}));
  });
}

Tensor softplus(const Tensor& x) {
  return map_float32(x, [](const Expr& v) {  // log(1 + exp(v)), arranged so that exp cannot overflow
    return max(v, like(v, 0)) + log_one_plus(te::apply(Op::Exp, {-te::apply(Op::Abs, {v})}));
  });
}

Tensor mish(const Tensor& x) { return multiply(x, tanh(softplus(x))); }

Tensor swish(const Tensor& x, double alpha) {
  return map_float32(x, [&](const Expr& v) { return v * te::apply(Op::Sigmoid, {v * like(v, alpha)}); });
}

}  // namespace sureshot::ops
