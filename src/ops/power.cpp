#include "ops/power.h"

#include <cmath>
#include <limits>

#include "ops/axes.h"
#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Op;

/// Each squaring doubles the relative error, so past this `exp` and `log` are as good.
constexpr double kLargestUnrolledExponent = 16;

Expr by_squaring(const Expr& x, int n) {
  if (n == 0) return like(x, 1);
  if (n == 1) return x;
  const Expr half = by_squaring(x, n / 2);
  return n % 2 == 0 ? half * half : half * half * x;
}

std::optional<double> simple_exponent(const te::Scalar& exponent, DType base) {
  const double n = exponent.cast(DType::F64).real;
  const bool whole = n == std::floor(n) && std::abs(n) <= kLargestUnrolledExponent;
  const bool simple = is_float(base) ? whole || std::abs(n) == 0.5 : whole && n >= 0;
  return simple ? std::optional(n) : std::nullopt;
}

std::optional<double> simple_exponent(const Tensor& exponent, DType base) {
  if (element_count(exponent.shape()) != 1) return std::nullopt;
  const auto known = exponent.builder().known_elements(exponent);
  return known ? simple_exponent(known->front(), base) : std::nullopt;
}

Expr simple_power(const Expr& x, double n) {
  if (n < 0) return like(x, 1) / simple_power(x, -n);
  return n == 0.5 ? te::apply(Op::Sqrt, {x}) : by_squaring(x, static_cast<int>(n));
}

Expr integer_power(const Expr& x, const Expr& exponent) {
  // From the 64th power on, only 0, 1 and -1 have not overflowed, and for them only the parity matters.
  constexpr int kBits = 6;
  const Expr given = te::cast(DType::I64, exponent);
  const Expr n = select(given >= 0 && given < (1 << kBits), given, (1 << kBits) - 2 + mod(given, 2));
  Expr result = like(x, 1);
  Expr factor = x;
  for (int bit = 0; bit < kBits; ++bit) {
    result = select(equal(mod(floor_div(n, 1 << bit), 2), 1), result * factor, result);
    factor = factor * factor;
  }
  // A negative power is a fraction, which rounds to zero.
  const Expr fraction = exponent < like(exponent, 0) && !equal(te::apply(Op::Abs, {x}), like(x, 1));
  return select(fraction, like(x, 0), result);
}

Expr real_power(const Expr& x, const Expr& exponent) {
  // float32 would lose the parity of a large integer.
  const Expr y = is_float(exponent.type()) ? exponent : te::cast(DType::F64, exponent);
  const auto is_whole = [](const Expr& v) { return equal(te::apply(Op::Floor, {v}), v); };
  const Expr zero = like(x, 0);
  const Expr one = like(x, 1);

  // Where the product would be zero times infinity, the power is 1.
  const Expr size = te::apply(Op::Abs, {x});
  const Expr is_one = equal(y, like(y, 0)) || equal(x, one) || (equal(size, one) && is_whole(y));
  const Expr product = te::cast(x.type(), y) * math::log(size);
  const Expr magnitude = select(is_one, one, math::exp(product));

  const Expr negative = x < zero || one / x < zero;  // -0 too
  const Expr odd = is_whole(y) && !is_whole(y * like(y, 0.5));
  const Expr complex = x < zero && size < like(x, std::numeric_limits<double>::infinity()) && !is_whole(y);
  return select(complex, like(x, std::numeric_limits<double>::quiet_NaN()),
                select(negative && odd, -magnitude, magnitude));
}

}  // namespace

Tensor power(const Tensor& base, const Tensor& exponent) {
  require_number(base);
  require_number(exponent);
  if (const auto n = simple_exponent(exponent, base.type())) {
    const Tensor result = map(base, [&](const Expr& x) { return simple_power(x, *n); });
    return reshape(result, broadcast_shapes(base.builder(), base.shape(), exponent.shape()));
  }
  if (!is_float(base.type()) && !is_float(exponent.type())) return map(base, exponent, integer_power);
  if (is_float(base.type())) return map(base, exponent, real_power);

  // A result that should be whole must not fall just short, and be rounded down.
  return map(base, exponent, [](const Expr& x, const Expr& y) {
    const Expr real = real_power(te::cast(DType::F64, x), y);
    return te::cast(x.type(),
                    select(abs(real - round(real)) <= abs(real) * like(real, 1e-14), round(real), real));
  });
}

Expr element_power(const Expr& base, const Expr& exponent) {
  if (exponent.op() == Op::Const) {
    if (const auto n = simple_exponent(exponent.value(), base.type())) return simple_power(base, *n);
  }
  return is_float(base.type()) ? real_power(base, exponent) : integer_power(base, exponent);
}

}  // namespace sureshot::ops
