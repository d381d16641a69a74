#include "ops/half.h"

#include "ops/map.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// A float32 that rounds to 16 bits as `x` does: one that is inexact is cut towards zero, and has its last
/// bit set. The nearest one could lie on a tie that `x` misses.
Expr round_to_odd(const Expr& x) {
  if (x.type() == DType::F32) return x;
  const Expr exact = te::cast(DType::F64, x);
  const Expr nearest = te::cast(DType::F32, exact);
  const Expr error = abs(te::cast(DType::F64, nearest)) - abs(exact);
  const Expr zero = like(error, 0);
  const Expr cut = te::reinterpret(DType::U32, nearest) - te::cast(DType::U32, error > zero);
  return te::reinterpret(DType::F32, cut | te::cast(DType::U32, abs(error) > zero));
}

}  // namespace

Tensor widen(const Tensor& bits, DType half) {
  return map(bits, [&](const Expr& pattern) { return te::cast(DType::F32, te::reinterpret(half, pattern)); });
}

Tensor narrow(const Tensor& x, DType half) {
  x.builder().origin().has_halves = true;
  return map(
      x, [&](const Expr& value) { return te::reinterpret(DType::U16, te::cast(half, round_to_odd(value))); });
}

}  // namespace sureshot::ops
