// Operators that draw random numbers.

#include <array>
#include <bit>

#include "frontend/tensorflow/converters.h"
#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/random.h"
#include "ops/require_values.h"

namespace sureshot::tensorflow {
namespace {

using te::Expr;

/// Two seeds of 0 stand for none.
ops::RandomStream stream_of(Call& node) {
  const uint64_t seed = std::rotl(static_cast<uint64_t>(node.integer("seed", 0)), 32) ^
                        static_cast<uint64_t>(node.integer("seed2", 0));
  return {node.builder(), seed != 0 ? std::optional(seed) : std::nullopt};
}

template <auto kDraw>
Results floats(Call& node) {
  const Shape shape = node.input_shape(0);
  const DType type = node.type("dtype", DType::F32);
  return Typed{(stream_of(node).*kDraw)(shape, type), type};
}

Results integers(Call& node) {
  const Shape shape = node.input_shape(0);
  const Expr low = node.input_integer(1);
  const Expr high = node.input_integer(2);
  ops::require_that(node.builder(), low < high, "minval must be less than maxval");
  const auto wide = [](const Expr& x) { return te::cast(DType::U64, x); };
  return ops::map(stream_of(node).bits(shape), [&](const Expr& bits) {
    return te::cast(node.input(1).type(), wide(low) + mod(bits, wide(high) - wide(low)));
  });
}

Results multinomial(Call& node) {
  const Dim count = node.input_size(1);
  return ops::cast(stream_of(node).multinomial(node.input(0), count), node.type("output_dtype", DType::I64));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Multinomial", multinomial},
    {"RandomStandardNormal", floats<&ops::RandomStream::normal>},
    {"RandomUniform", floats<&ops::RandomStream::uniform>},
    {"RandomUniformInt", integers},
    {"TruncatedNormal", floats<&ops::RandomStream::truncated_normal>},
});

}  // namespace

std::span<const Converter> random_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
