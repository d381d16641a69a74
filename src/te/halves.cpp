#include "te/halves.h"

#include "support/error.h"

namespace sureshot::te {
namespace {

constexpr int32_t kRebias = (127 - 15) << 23;  // from float16's exponent to float32's
constexpr int32_t kInfinity = 0x7c00;          // float16's, as are the next two
constexpr int32_t kNan = 0x7e00;
constexpr int32_t kLeastNormal = 0x400;

Expr word(int32_t value) { return constant(DType::I32, value); }
Expr bits_of(const Expr& x) { return reinterpret(DType::I32, x); }

/// Adds what makes a shift by `count` bits round to even.
Expr nudged(const Expr& bits, int count) {
  return bits + word((1 << (count - 1)) - 1) + (bits >> count & word(1));
}

Expr round_to_bfloat16(const Expr& x) {
  constexpr int32_t kQuiet = 1 << 22;  // keeps a NaN one when its low bits go
  return select(equal(x, x), nudged(bits_of(x), 16), bits_of(x) | word(kQuiet)) >> 16;
}

Expr round_to_float16(const Expr& x) {
  // The floats above 0.5 lie as far apart as float16's denormals, so the addition does the rounding.
  const Expr offset = constant(DType::F32, 0.5);
  const Expr size = bits_of(x) & word(INT32_MAX);
  const Expr denormal = bits_of(reinterpret(DType::F32, size) + offset) - bits_of(offset);
  const Expr normal = min(nudged(size - word(kRebias), 13) >> 13, word(kInfinity));
  const Expr rounded = select(size < word(kRebias + (kLeastNormal << 13)), denormal, normal);
  return select(equal(x, x), rounded, word(kNan)) | (bits_of(x) ^ size) >> 16;
}

}  // namespace

Expr widen_by_bits(const Expr& half) {
  CHECK(is_half(half.type())) << to_string(half);
  const Expr all =
      cast(DType::I32, reinterpret(DType::U16, half.op() == Op::Reinterpret ? half.arg(0) : half));
  if (half.type() == DType::BF16) return reinterpret(DType::F32, all << 16);
  const Expr size = all & word(INT16_MAX);
  const Expr normal = (size << 13) + select(size < word(kInfinity), word(kRebias), word(2 * kRebias));
  const Expr denormal = bits_of(cast(DType::F32, size) * constant(DType::F32, 0x1p-24));
  return reinterpret(DType::F32, select(size < word(kLeastNormal), denormal, normal) | (all ^ size) << 16);
}

Expr round_to_bits(DType half, const Expr& x) {
  CHECK(is_half(half) && x.type() == DType::F32) << to_string(x);
  return cast(DType::U16, half == DType::BF16 ? round_to_bfloat16(x) : round_to_float16(x));
}

}  // namespace sureshot::te
