#include "ops/half.h"

#include "ops/map.h"

namespace sureshot::ops {
namespace {

using te::Expr;

constexpr uint32_t kRebias = (127 - 15) << 23;  // from float16's exponent to float32's

Expr word(uint32_t value) { return te::constant(DType::U32, value); }

/// The bits of a float32 that rounds to 16 bits as `x` does: one that is inexact has its last bit set.
Expr sticky_bits(const Expr& x) {
  if (x.type() == DType::F32) return te::reinterpret(DType::U32, x);
  const Expr exact = te::cast(DType::F64, x);
  const Expr nearest = te::cast(DType::F32, exact);
  const Expr error = abs(te::cast(DType::F64, nearest)) - abs(exact);
  const Expr zero = like(error, 0);
  return (sticky_bits(nearest) - te::cast(DType::U32, error > zero)) |
         te::cast(DType::U32, abs(error) > zero);
}

Expr drop_bits(const Expr& bits, int count) {
  return (bits + word((1 << (count - 1)) - 1) + (bits >> count & word(1))) >> count;
}

}  // namespace

Tensor widen(const Tensor& bits, DType half) {
  return map(bits, [&](const Expr& pattern) {
    const Expr all = te::cast(DType::U32, pattern);
    if (half == DType::BF16) return te::reinterpret(DType::F32, all << 16);
    const Expr size = all & word(0x7fff);
    const Expr normal = (size << 13) + select(size < word(0x7c00), word(kRebias), word(2 * kRebias));
    const Expr denormal = sticky_bits(te::cast(DType::F32, size) * te::constant(DType::F32, 0x1p-24));
    return te::reinterpret(DType::F32, select(size < word(0x400), denormal, normal) | (all ^ size) << 16);
  });
}

Tensor narrow(const Tensor& x, DType half) {
  x.builder().origin().has_halves = true;
  return map(x, [&](const Expr& value) {
    const Expr all = sticky_bits(value);
    const Expr size = all & word(0x7fffffff);
    Expr rounded = drop_bits(size, 16);
    if (half == DType::F16) {
      const Expr steps = round(te::reinterpret(DType::F32, size) * te::constant(DType::F32, 0x1p24));
      const Expr normal = min(drop_bits(size - word(kRebias), 13), word(0x7c00));
      rounded = select(size < word(kRebias + (1 << 23)), te::cast(DType::U32, steps), normal);
    }
    const Expr nan = word(half == DType::F16 ? 0x7e00 : 0x7fc0);
    return te::cast(DType::U16, select(size > word(0x7f800000), nan, rounded) | (all ^ size) >> 16);
  });
}

}  // namespace sureshot::ops
