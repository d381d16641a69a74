#include "passes/quantized.h"

#include <cmath>

#include "te/narrow.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

bool is_narrow_integer(DType type) { return !is_float(type) && type != DType::Bool && size_of(type) <= 4; }

/// A zero point as an int32, if it is known to be a small whole number.
Expr as_whole(const Expr& zero) {
  const Expr plain = te::without_cast(zero);
  if (is_narrow_integer(plain.type()) && te::fits(plain, DType::I16)) return te::cast(DType::I32, plain);
  const bool is_whole =
      zero.op() == Op::Const && Expr(zero.value().cast(DType::I16).cast(zero.type())) == zero;
  return is_whole ? Expr(zero.value().cast(DType::I32)) : zero;
}

std::optional<Dequantized> subtract(std::optional<Dequantized> x, const Expr& subtrahend) {
  const Expr zero = as_whole(subtrahend);
  if (!x || x->scale || (x->has_zero() && is_float(zero.type())) || is_float(x->zero.type()))
    return std::nullopt;
  if (!is_float(zero.type()) && !te::fits(zero, DType::I16)) return std::nullopt;
  x->zero = x->has_zero() ? te::simplify(x->zero + zero, {}) : zero;
  return x;
}

}  // namespace

Expr Dequantized::centred(DType type) const {
  const Expr number = te::cast(type, te::without_cast(codes));
  return has_zero() ? number - te::simplify(te::cast(type, zero), {}) : number;
}

Expr Dequantized::value(DType type) const {
  if (scale) return centred(type) * *scale;
  if (is_float(type)) return centred(type);
  return te::narrowed(centred(DType::I32), type);
}

std::optional<Dequantized> match_dequantized(const Expr& expr) {
  const DType type = expr.type();
  if (type != DType::F32 && !is_narrow_integer(type)) return std::nullopt;
  if (expr.op() == Op::Sub && size_of(type) == 4 && type != DType::U32)
    return subtract(match_dequantized(expr.arg(0)), expr.arg(1));
  if (expr.op() == Op::Cast && is_narrow_integer(expr.arg(0).type()) &&
      (is_float(type) || te::fits(expr.arg(0), type)))
    return match_dequantized(expr.arg(0));
  if (is_float(type)) {
    std::optional<Dequantized> x = expr.op() == Op::Mul ? match_dequantized(expr.arg(0)) : std::nullopt;
    if (!x || x->scale) return std::nullopt;
    x->scale = expr.arg(1);
    return x;
  }
  const bool fits_a_byte = te::fits(expr, DType::U8) || te::fits(expr, DType::I8);
  return fits_a_byte && expr.varies() ? std::optional(Dequantized{te::cast(DType::I32, expr)}) : std::nullopt;
}

Expr Quantizing::value() const {
  const Expr steps = round(scale == 1 ? real : real / te::constant(real.type(), scale));
  return te::cast(type, zero == 0 ? steps : steps + te::constant(real.type(), zero));
}

std::optional<Quantizing> match_quantizing(const Expr& expr) {
  if (expr.op() != Op::Cast || !is_byte(expr.type()) || expr.arg(0).type() != DType::F32) return std::nullopt;
  Quantizing found{expr.type(), expr.arg(0)};
  const auto peel = [&](Op op, double& number) {
    if (found.real.op() != op || found.real.arg(1).op() != Op::Const) return;
    number = found.real.arg(1).value().real;
    found.real = Expr(found.real.arg(0));
  };
  peel(Op::Add, found.zero);
  if (found.real.op() != Op::Round || found.zero != std::round(found.zero)) return std::nullopt;
  found.real = Expr(found.real.arg(0));
  peel(Op::Div, found.scale);
  return found;
}

}  // namespace sureshot
