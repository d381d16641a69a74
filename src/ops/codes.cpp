#include "ops/codes.h"

#include <bit>
#include <climits>

#include "ops/arithmetic.h"
#include "ops/axes.h"
#include "ops/create.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// What each digit of a group is worth, and the bits that a group takes.
struct Digits {
  Tensor powers;
  int64_t bits;
};

Digits digits_of(Builder& builder, const Codes& codes) {
  if (codes.radix < 2 || codes.radix > 256) refuse("the radix must be from 2 to 256, but is {}", codes.radix);
  if (codes.group < 1) refuse("the size of a group must be positive, but is {}", codes.group);
  std::vector<int64_t> powers;
  int64_t power = 1;
  while (std::ssize(powers) < codes.group) {
    powers.push_back(power);
    if (__builtin_mul_overflow(power, codes.radix, &power))
      refuse("{} digits of the radix {} do not fit in 63 bits", codes.group, codes.radix);
  }
  return {integers(builder, std::move(powers)),
          static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(power - 1)))};
}

int64_t bits_of(DType word) {
  if (word != DType::U8 && word != DType::U32) refuse("words must be uint8 or uint32, not {}", name_of(word));
  return static_cast<int64_t>(size_of(word)) * CHAR_BIT;
}

/// Joins each `size` parts into an int64. `part(at, position, place)` is what the part at a position adds, at
/// its place among the `size`. Only `count` exist.
Tensor join_parts(
    Builder& builder, const Shape& shape, int axis, int64_t size, const Dim& count,
    const std::function<Expr(const te::Indices& at, const Expr& position, const Expr& place)>& part) {
  return builder.reduce(shape, te::Reducer::Sum, {size}, [&](const te::Indices& at, const te::Indices& r) {
    const Expr position = at[axis] * size + r[0];
    return guard(position < count, part(at, position, r[0]), 0);
  });
}

/// Cuts the bits of numbers of `from` bits each into `count` numbers of `to` bits.
Tensor regroup_bits(const Tensor& x, int axis, int64_t from, int64_t to, const Dim& count) {
  return join_parts(x.builder(), with_axis(x.shape(), axis, count), axis, to, x.dim(axis) * from,
                    [&](const te::Indices& at, const Expr& position, const Expr& place) {
                      const Expr number =
                          te::cast(DType::I64, x(with_axis(at, axis, floor_div(position, from))));
                      const Expr bit = te::apply(te::Op::ShiftRight, {number, mod(position, from)}) & 1;
                      return te::apply(te::Op::ShiftLeft, {bit, place});
                    });
}

}  // namespace

Tensor pack_codes(const Tensor& x, int axis, const Codes& codes, DType word) {
  require_type(x, DType::U8);
  const Digits digits = digits_of(x.builder(), codes);
  const Dim groups = ceil_div(x.dim(axis), codes.group);
  const Tensor numbers =
      join_parts(x.builder(), with_axis(x.shape(), axis, groups), axis, codes.group, x.dim(axis),
                 [&](const te::Indices& at, const Expr& position, const Expr& place) {
                   return te::cast(DType::I64, x(with_axis(at, axis, position))) * digits.powers({place});
                 });
  const Dim words = ceil_div(groups * digits.bits, bits_of(word));
  return cast(regroup_bits(numbers, axis, digits.bits, bits_of(word), words), word);
}

Tensor unpack_codes(const Tensor& words, int axis, const Codes& codes, const Dim& count) {
  words.builder().require_at_most(0, count,
                                  fmt::format("the count {} may not be negative", to_string(count)));
  const Digits digits = digits_of(words.builder(), codes);
  const Dim groups = ceil_div(count, codes.group);
  require_shape(words, with_axis(words.shape(), axis, ceil_div(groups * digits.bits, bits_of(words.type()))));
  const Tensor numbers = regroup_bits(words, axis, bits_of(words.type()), digits.bits, groups);
  return words.builder().compute(with_axis(words.shape(), axis, count), [&](const te::Indices& at) {
    const Expr number = numbers(with_axis(at, axis, floor_div(at[axis], codes.group)));
    return te::cast(DType::U8,
                    mod(floor_div(number, digits.powers({mod(at[axis], codes.group)})), codes.radix));
  });
}

}  // namespace sureshot::ops
