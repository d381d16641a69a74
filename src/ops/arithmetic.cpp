#include "ops/arithmetic.h"

#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/require.h"
#include "support/error.h"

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

Tensor on_integers(Op op, const Tensor& a, const Tensor& b) {
  require_integer(a);
  return binary(op, a, b);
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

Tensor floor_divide(const Tensor& a, const Tensor& b) {
  return is_float(a.type()) ? floor(divide(a, b)) : binary(Op::FloorDiv, a, b);
}

Tensor floor_remainder(const Tensor& a, const Tensor& b) {
  if (!is_float(a.type())) return binary(Op::Mod, a, b);
  return map(truncated_remainder(a, b), b, [](const Expr& rest, const Expr& divisor) {
    const Expr zero = like(rest, 0);
    return select((rest < zero && divisor > zero) || (rest > zero && divisor < zero), rest + divisor,
                  select(divisor < zero, -abs(rest), abs(rest)));  // a zero has that sign too
  });
}

Tensor truncated_remainder(const Tensor& a, const Tensor& b) {
  require_same_type(a, b);
  return is_float(a.type()) ? map(a, b, math::fmod) : subtract(a, multiply(divide(a, b), b));
}

Tensor scale(const Tensor& x, double factor) {
  return factor == 1 ? x : map_floats(x, [&](const Expr& v) { return v * like(v, factor); });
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
  return map_floats(x, [](const Expr& v) { return like(v, 1) / v; });
}

Tensor sqrt(const Tensor& x) { return map_floats(x, te::sqrt); }
Tensor floor(const Tensor& x) { return map_floats(x, te::floor); }
Tensor ceil(const Tensor& x) { return map_floats(x, te::ceil); }
Tensor round(const Tensor& x) { return map_floats(x, te::round); }
Tensor exp(const Tensor& x) { return map_floats(x, math::exp); }
Tensor log(const Tensor& x) { return map_floats(x, math::log); }
Tensor erf(const Tensor& x) { return map_floats(x, math::erf); }
Tensor tanh(const Tensor& x) { return map_floats(x, math::tanh); }
Tensor sigmoid(const Tensor& x) { return map_floats(x, math::sigmoid); }

Tensor bitwise_and(const Tensor& a, const Tensor& b) { return on_integers(Op::BitAnd, a, b); }
Tensor bitwise_or(const Tensor& a, const Tensor& b) { return on_integers(Op::BitOr, a, b); }
Tensor bitwise_xor(const Tensor& a, const Tensor& b) { return on_integers(Op::BitXor, a, b); }
Tensor shift_left(const Tensor& a, const Tensor& b) { return on_integers(Op::ShiftLeft, a, b); }

Tensor shift_right(const Tensor& a, const Tensor& b) {
  if (!is_signed(a.type())) return on_integers(Op::ShiftRight, a, b);
  require_integer(a);
  require_same_type(a, b);
  return map(a, b,
             [](const Expr& v, const Expr& bits) {  // a negative number is shifted with its bits flipped
               const Expr flip = select(v < like(v, 0), like(v, -1), like(v, 0));
               return te::apply(Op::ShiftRight, {v ^ flip, bits}) ^ flip;
             });
}

Tensor bitwise_not(const Tensor& x) {
  require_integer(x);
  return map(x, [](const Expr& v) { return v ^ Expr(te::Scalar::of_integer(v.type(), -1)); });
}

Tensor reinterpret(const Tensor& x, DType type) {
  if (size_of(x.type()) != size_of(type))
    refuse("{} and {} differ in size", name_of(x.type()), name_of(type));
  if (x.type() == DType::Bool || type == DType::Bool) return cast(x, type);
  return map(x, [type](const Expr& v) { return te::reinterpret(type, v); });
}

}  // namespace sureshot::ops
