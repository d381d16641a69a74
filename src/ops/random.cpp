#include "ops/random.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/arithmetic.h"
#include "ops/doubling.h"
#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/scan.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using Key = std::array<Expr, 2>;

Expr word(uint32_t value) { return te::constant(DType::U32, value); }
Expr wide(const Expr& x) { return te::cast(DType::U64, x); }
Expr low_half(const Expr& x) { return te::cast(DType::U32, x); }
Expr high_half(const Expr& x) { return low_half(x >> 32); }
Expr joined(const Expr& high, const Expr& low) { return (wide(high) << 32) | wide(low); }

/// The key for one of the streams under another.
Key derived(const Key& key, const Expr& name, const Expr& number) {
  const Words words = philox({low_half(name), high_half(name), low_half(number), high_half(number)}, key);
  return {words[0], words[1]};
}

/// An unrolled loop converts a node once for each trip, and names need not be unique.
int64_t count_keys_of_source(const Builder& builder) {
  return std::ranges::count_if(builder.graph().values, [&](const Value& value) {
    const Node* node = value.node();
    return value.type == DType::U32 && node != nullptr && node->inputs.empty() &&
           node->sources.front() == builder.source();
  });
}

Tensor key_of_node(Builder& builder, std::optional<uint64_t> seed) {
  const std::string& source = builder.source();
  const auto name = static_cast<int64_t>(seed.value_or(XXH3_64bits(source.data(), source.size())));
  const Expr run = builder.seed();
  Key key = derived({low_half(run), high_half(run)}, name, count_keys_of_source(builder));
  for (const Dim& trip : builder.script().trips()) key = derived(key, 0, trip);
  return builder.compute({2}, [&](const te::Indices& at) { return select(at[0] < 1, key[0], key[1]); });
}

DType computed_in(DType type) {
  if (!is_float(type)) refuse("it can draw only floats, but is asked for {}", name_of(type));
  return is_half(type) ? DType::F32 : type;
}

/// From [0, 1), with as many bits as the type holds.
Expr fraction(const Expr& high, const Expr& low, DType type) {
  const int bits = type == DType::F64 ? 53 : type == DType::F32 ? 24 : type == DType::F16 ? 11 : 8;
  const Expr whole = bits > 32 ? te::cast(DType::I64, joined(high, low) >> (64 - bits))
                               : te::cast(DType::I32, high >> (32 - bits));
  return te::cast(computed_in(type), whole) * te::constant(computed_in(type), std::ldexp(1, -bits));
}

}  // namespace

Words philox(Words counter, Key key) {
  constexpr int kRounds = 10;
  for (int round = 0; round < kRounds; ++round) {
    const Expr a = wide(counter[0]) * wide(word(0xD2511F53));
    const Expr b = wide(counter[2]) * wide(word(0xCD9E8D57));
    counter = {high_half(b) ^ counter[1] ^ key[0], low_half(b), high_half(a) ^ counter[3] ^ key[1],
               low_half(a)};
    key = {key[0] + word(0x9E3779B9), key[1] + word(0xBB67AE85)};
  }
  return counter;
}

RandomStream::RandomStream(Builder& builder, std::optional<uint64_t> seed)
    : key_(key_of_node(builder, seed)) {}

Tensor RandomStream::draw(const Shape& shape, const std::function<Expr(const Words&)>& number) const {
  return key_.builder().compute(shape, [&](const te::Indices& at) {
    const Expr position = te::flat_index(at, shape);
    return number(
        philox({low_half(position), high_half(position), word(0), word(0)}, {key_({0}), key_({1})}));
  });
}

Tensor RandomStream::uniform(const Shape& shape, DType type) const {
  return draw(shape, [&](const Words& words) { return fraction(words[0], words[1], type); });
}

/// By Box and Muller's transform. The radius takes 53 bits in any type, so that the tails are not cut short.
Tensor RandomStream::normal(const Shape& shape, DType type) const {
  const DType exact = computed_in(type);
  return draw(shape, [&](const Words& words) {
    const auto real = [&](double value) { return te::constant(exact, value); };
    const Expr share =
        te::cast(exact, te::constant(DType::F64, 1) - fraction(words[0], words[1], DType::F64));
    return sqrt(abs(real(2) * math::log(share))) *
           math::cos(fraction(words[2], words[3], exact) * real(2 * std::numbers::pi));
  });
}

/// Solves `erf(z / sqrt(2)) = share` by Newton's method, which closes in from 0 and never overshoots.
Tensor RandomStream::truncated_normal(const Shape& shape, DType type) const {
  constexpr int kSteps = 8;
  const DType exact = computed_in(type);
  return map(uniform(shape, exact), [&](const Expr& u) {
    const Expr share = (u + u - like(u, 1)) * like(u, std::erf(std::numbers::sqrt2));
    Expr t = like(u, 0);
    for (int step = 0; step < kSteps; ++step)
      t = t - (math::erf(t) - share) * math::exp(t * t) * like(u, 0.5 / std::numbers::inv_sqrtpi);
    return clamp(t * like(u, std::numbers::sqrt2), like(u, -2), like(u, 2));
  });
}

Tensor RandomStream::bits(const Shape& shape) const {
  return draw(shape, [](const Words& words) { return joined(words[0], words[1]); });
}

Tensor RandomStream::multinomial(const Tensor& logits, const Dim& count) const {
  require_float(logits);
  require_rank(logits, 2);
  Builder& builder = logits.builder();
  const Shape shape{logits.dim(0), count};
  const Dim classes = logits.dim(1);
  require_something_to_read(builder, classes, shape, "there is no class to draw");

  const Tensor weights = cast(exp(subtract(logits, reduce_max(logits, {1}))), DType::F64);
  const Tensor totals = scan(weights, te::Reducer::Sum, 1, /*exclusive=*/false, /*backwards=*/false);
  const Tensor shares = uniform(shape, DType::F64);
  return builder.compute(shape,
                         bisect_axis(builder, shape, classes, [&](const te::Indices& at, const Expr& i) {
                           return totals({at[0], max(i - 1, 0)}) <= shares(at) * totals({at[0], classes - 1});
                         }));
}

}  // namespace sureshot::ops
