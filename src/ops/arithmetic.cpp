#include "ops/arithmetic.h"

#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Op;

Tensor binary(Op op, const Tensor& a, const Tensor& b) {
  require_same_type(a, b);
  require_number(a);
  return map(a, b, [op](const Expr& u, const Expr& v) { return te::apply(op, {u, v}); });
}

Tensor on_numbers(Op op, const Tensor& x) {
  require_number(x);
  return map(x, [op](const Expr& v) { return te::apply(op, {v}); });
}

Tensor on_floats(Op op, const Tensor& x) {
  require_float(x);
  return on_numbers(op, x);
}

Tensor on_float32(Op op, const Tensor& x) {
  require_type(x, DType::F32);
  return on_numbers(op, x);
}

}  // namespace

Tensor cast(const Tensor& x, DType type) {
  if (x.type() == type) return x;
  return map(x, [type](const Expr& v) { return te::cast(type, v); });
}

Tensor add(const Tensor& a, const Tensor& b) { return binary(Op::Add, a, b); }
Tensor subtract(const Tensor& a, const Tensor& b) { return binary(Op::Sub, a, b); }
Tensor multiply(const Tensor& a, const Tensor& b) { return binary(Op::Mul, a, b); }
Tensor divide(const Tensor& a, const Tensor& b) { return binary(Op::Div, a, b); }
Tensor minimum(const Tensor& a, const Tensor& b) { return binary(Op::Min, a, b); }
Tensor maximum(const Tensor& a, const Tensor& b) { return binary(Op::Max, a, b); }

Tensor floor_remainder(const Tensor& a, const Tensor& b) {
  require_integer(a);
  return binary(Op::Mod, a, b);
}

Tensor truncated_remainder(const Tensor& a, const Tensor& b) {
  require_integer(a);
  return subtract(a, multiply(divide(a, b), b));
}

Tensor negate(const Tensor& x) { return on_numbers(Op::Neg, x); }
Tensor abs(const Tensor& x) { return on_numbers(Op::Abs, x); }
Tensor square(const Tensor& x) { return multiply(x, x); }

Tensor sign(const Tensor& x) {
  require_number(x);
  return map(x, [](const Expr& v) {  // zero and NaN are their own signs
    return select(v > like(v, 0), like(v, 1), select(v < like(v, 0), like(v, -1), v));
  });
}

Tensor reciprocal(const Tensor& x) {
  require_float(x);
  return map(x, [](const Expr& v) { return like(v, 1) / v; });
}

Tensor sqrt(const Tensor& x) { return on_floats(Op::Sqrt, x); }
Tensor floor(const Tensor& x) { return on_floats(Op::Floor, x); }
Tensor ceil(const Tensor& x) { return on_floats(Op::Ceil, x); }
Tensor round(const Tensor& x) { return on_floats(Op::Round, x); }

Tensor exp(const Tensor& x) { return on_float32(Op::Exp, x); }
Tensor log(const Tensor& x) { return on_float32(Op::Log, x); }
Tensor erf(const Tensor& x) { return on_float32(Op::Erf, x); }
Tensor tanh(const Tensor& x) { return on_float32(Op::Tanh, x); }
Tensor sigmoid(const Tensor& x) { return on_float32(Op::Sigmoid, x); }

}  // namespace sureshot::ops
