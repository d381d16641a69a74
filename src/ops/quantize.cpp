#include "ops/quantize.h"

#include <algorithm>
#include <bit>

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {

using te::Expr;

namespace {

/// Every whole number up to this is a float32.
constexpr int64_t kExactInFloats = 1 << 24;
/// Digits this large cut a byte into three at most. With more, one product of int32 is the better choice.
constexpr int64_t kSmallestDigit = 4;

/// The zero points, if they are known and few enough to look at.
std::optional<std::vector<te::Scalar>> known_zeros(const Tensor& zero) {
  return element_count(zero.shape()).most() <= 1 << 16 ? zero.builder().known_elements(zero) : std::nullopt;
}

/// How far a byte can lie from its zero point.
int64_t reach_of(const Centred& x) {
  const int64_t least = x.values.type() == DType::I8 ? -128 : 0;
  const auto zeros = x.zero ? known_zeros(*x.zero) : std::vector{te::Scalar{x.values.type()}};
  if (!zeros) return 255;
  int64_t reach = 1;
  for (const te::Scalar& zero : *zeros)
    reach = std::max({reach, zero.integer - least, least + 255 - zero.integer});
  return reach;
}

/// Of whole floats. `a` lies within `reach` of 0, and is cut into digits that lie within `digit`, a power of
/// two.
Tensor product_by_digits(const Tensor& a, int64_t reach, int64_t digit, const Tensor& b,
                         const Product& product) {
  if (reach <= digit) return cast(product(a, b), DType::I32);
  const auto base = static_cast<double>(2 * digit);
  const Tensor high = round(scale(a, 1 / base));
  const Tensor upper = product_by_digits(high, (reach + digit) / (2 * digit), digit, b, product);
  const Tensor lower = cast(product(subtract(a, scale(high, base)), b), DType::I32);
  return add(multiply(upper, scalar_like(upper, base)), lower);
}

}  // namespace

Tensor centre(const Tensor& x, const std::optional<Tensor>& zero, DType type) {
  require_integer(x);
  x.builder().origin().is_quantized = true;
  if (!zero) return cast(x, type);
  require_same_type(x, *zero);
  require_broadcasts_to(*zero, x.shape());
  const auto known = known_zeros(*zero);
  if (known && std::ranges::count(*known, 0, &te::Scalar::integer) == known->size()) return cast(x, type);
  return subtract(cast(x, type), cast(*zero, type));
}

Tensor integer_product(const Centred& a, const Centred& b, const Dim& depth, const Product& product) {
  // Floats are far faster than integers, and exact while no sum can pass 2^24.
  const bool are_bytes = size_of(a.values.type()) == 1 && size_of(b.values.type()) == 1;
  const int64_t room = are_bytes ? kExactInFloats / reach_of(b) / std::max<int64_t>(depth.most(), 1) : 0;
  const DType type = room >= kSmallestDigit ? DType::F32 : DType::I32;
  const Tensor left = centre(a.values, a.zero, type);
  const Tensor right = centre(b.values, b.zero, type);
  if (type == DType::I32 || reach_of(a) <= room) return cast(product(left, right), DType::I32);
  const auto digit = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(room)));
  return product_by_digits(left, reach_of(a), digit, right, product);
}

Tensor scaled_matmul(const Centred& a, const Tensor& b, const Tensor& scale) {
  const Tensor sums = matmul(centre(a.values, a.zero, DType::F32), b);
  return multiply(sums, element_count(scale.shape()) == 1 ? reshape(scale, {}) : scale);
}

Tensor dequantize(const Tensor& x, const Tensor& scale, const std::optional<Tensor>& zero) {
  require_float(scale);
  require_broadcasts_to(scale, x.shape());
  return multiply(centre(x, zero, scale.type()), scale);
}

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
  require_integer(zero);
  require_broadcasts_to(scale, x.shape());
  require_broadcasts_to(zero, x.shape());
  x.builder().origin().is_quantized = true;
  const Tensor steps = round(divide(cast(x, scale.type()), scale));
  return cast(add(steps, cast(zero, steps.type())), zero.type());
}

Quantized quantize_to_fit(const Tensor& x) {
  require_float(x);
  const Axes all = axes_between(0, x.rank());
  const Tensor least = minimum(reshape(reduce_min(x, all), {}), scalar_like(x, 0));
  const Tensor most = maximum(reshape(reduce_max(x, all), {}), scalar_like(x, 0));
  const Tensor step = map(most, least, [](const Expr& a, const Expr& b) {
    return select(equal(a, b), like(a, 1), (a - b) / like(a, 255));
  });
  const Tensor zero = cast(round(divide(negate(least), step)), DType::U8);
  return {quantize(x, step, zero), step, zero};
}

}  // namespace sureshot::ops
