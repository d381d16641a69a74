// Operators that draw random numbers.

#include <array>
#include <bit>

#include "frontend/onnx/converters.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/random.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "te/simplify.h"

namespace sureshot::onnx {
namespace {

using ops::like;
using te::Expr;

ops::RandomStream stream_of(Call& node) {
  const std::optional<float> seed = node.find<float>("seed");
  return {node.builder(), seed ? std::optional<uint64_t>(std::bit_cast<uint32_t>(*seed)) : std::nullopt};
}

Typed normal(Call& node, const Shape& shape, DType type) {
  const double mean = node.real("mean", 0);
  const double scale = node.real("scale", 1);
  return {ops::map(stream_of(node).normal(shape, type),
                   [&](const Expr& z) { return z * like(z, scale) + like(z, mean); }),
          type};
}

Typed uniform(Call& node, const Shape& shape, DType type) {
  const double low = node.real("low", 0);
  const double high = node.real("high", 1);
  return {ops::map(stream_of(node).uniform(shape, type),
                   [&](const Expr& u) { return u * like(u, high - low) + like(u, low); }),
          type};
}

template <auto kDraw>
Results of_shape(Call& node) {
  return kDraw(node, frontend::as_shape(node.required<Integers>("shape")), node.type("dtype", DType::F32));
}

template <auto kDraw>
Results like_input(Call& node) {
  const Typed x = node.typed_input(0);
  return kDraw(node, x.tensor.shape(), node.type("dtype", x.type));
}

Results bernoulli(Call& node) {
  const Typed chances = node.typed_input(0);
  const Tensor shares = stream_of(node).uniform(chances.tensor.shape(), chances.tensor.type());
  return frontend::cast(ops::less(shares, chances.tensor), node.type("dtype", chances.type));
}

Results multinomial(Call& node) {
  const Dim count = frontend::as_shape({node.integer("sample_size", 1)}).front();
  const Typed classes =
      frontend::cast(stream_of(node).multinomial(node.input(0), count), node.type("dtype", DType::I32));
  ops::require_indices(classes.tensor);
  return classes;
}

/// The share of the elements that Dropout drops, as a float32: 0 outside training.
Expr dropped_share(Call& node) {
  const auto real = [](double value) { return te::constant(DType::F32, value); };
  const double attribute = node.real("ratio", 0.5F);
  if (node.opset() < 12) return real(node.opset() < 7 && !node.flag("is_test") ? attribute : 0);
  const bool has_ratio = node.optional_input(1).has_value();
  const Expr trains =
      node.optional_input(2) ? te::cast(DType::Bool, node.input_number(2)) : te::boolean(false);
  if (trains == te::boolean(false)) return real(0);
  const Expr ratio = has_ratio ? te::cast(DType::F32, node.input_number(1)) : real(0.5);
  return te::simplify(select(trains, ratio, real(0)), {});
}

Results dropout(Call& node) {
  const Tensor x = node.input(0);
  const std::optional<int64_t> seed = node.find<int64_t>("seed");
  const Expr ratio = dropped_share(node);
  if (ratio == like(ratio, 0)) {
    // Only from opset 12 is the mask defined outside training.
    if (node.opset() < 12 || !node.has_output(1)) return x;
    return std::vector{x, ops::full(node.builder(), x.shape(), te::Scalar::of_integer(DType::Bool, 1))};
  }

  ops::require_float(x);
  ops::require_that(node.builder(), ratio >= like(ratio, 0) && ratio < like(ratio, 1),
                    "the ratio must be at least 0, and less than 1");
  const ops::RandomStream stream(node.builder(), seed);
  const Tensor mask =
      ops::map(stream.uniform(x.shape(), DType::F32), [&](const Expr& u) { return u >= ratio; });
  const Tensor y = ops::map(x, mask, [&](const Expr& element, const Expr& is_kept) {
    return element * te::cast(x.type(), is_kept) / (like(element, 1) - te::cast(x.type(), ratio));
  });
  return node.opset() < 12 ? std::vector{y} : std::vector{y, mask};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Bernoulli", bernoulli},
    {"Dropout", dropout},
    {"Multinomial", multinomial},
    {"RandomNormal", of_shape<normal>},
    {"RandomNormalLike", like_input<normal>},
    {"RandomUniform", of_shape<uniform>},
    {"RandomUniformLike", like_input<uniform>},
});

}  // namespace

std::span<const Converter> random_converters() { return kConverters; }

}  // namespace sureshot::onnx
