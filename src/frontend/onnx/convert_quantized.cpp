// Quantised operators. Their products are exact; the others dequantise, compute in floats and quantise.

#include <algorithm>
#include <array>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/windows.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/block_weights.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

/// Makes a scale or a zero point broadcast to `x`. It is one number, or has one for each position along an
/// axis, or for each block of them.
Tensor spread(const Tensor& parameter, const Tensor& x, int64_t axis, int64_t block = 0) {
  if (element_count(parameter.shape()) == 1) return ops::reshape(parameter, {});
  if (block == 0 && parameter.rank() > 1) return parameter;
  const int along = ops::resolve_axis(axis, x.rank());
  if (block == 0) return ops::reshape(parameter, ops::with_axis(Shape(x.rank(), 1), along, x.dim(along)));
  ops::require_rank(parameter, x.rank());
  return ops::repeat(parameter, along, block, x.dim(along));
}

std::optional<Tensor> spread(const std::optional<Tensor>& parameter, const Tensor& x, int64_t axis,
                             int64_t block = 0) {
  return parameter ? std::optional(spread(*parameter, x, axis, block)) : std::nullopt;
}

Results quantize_linear(Call& node) {
  // The first concerns 8-bit floats, and the division is never less precise than asked.
  node.ignore({"saturate", "precision"});
  const Tensor x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  const Tensor none = ops::scalar(node.builder(), {node.type("output_dtype", DType::U8)});
  return ops::quantize(x, spread(node.input(1), x, axis, block),
                       spread(node.optional_input(2), x, axis, block).value_or(none));
}

Tensor dequantize_along(Call& node, int64_t axis, int64_t block) {
  const Tensor scale = node.input(1);
  const std::optional<Tensor> zero = node.unpacked_input(2);
  const std::optional<ops::Packed> codes = node.packed_input(0);
  if (codes && block != 0 && element_count(scale.shape()) != 1) {
    node.builder().origin().is_quantized = true;
    return ops::decode({*codes, scale, zero.value_or(ops::scalar_like(scale, 0)),
                        ops::resolve_axis(axis, static_cast<int>(codes->shape.size())), block});
  }
  const Tensor x = codes ? ops::unpack(*codes) : node.input(0);
  return ops::dequantize(x, spread(scale, x, axis, block), spread(zero, x, axis, block));
}

Results dequantize_linear(Call& node) {
  const Tensor y = dequantize_along(node, node.integer("axis", 1), node.integer("block_size", 0));
  return frontend::cast({y, node.typed_input(1).type}, node.type("output_dtype", node.typed_input(1).type));
}

Results dynamic_quantize_linear(Call& node) {
  const auto [values, scale, zero] = ops::quantize_to_fit(node.input(0));
  return std::vector{values, scale, zero};
}

/// Input i less the zero point at `zero`, which may vary along an axis.
Tensor centred(Call& node, size_t i, size_t zero, int64_t axis, DType type = DType::I32) {
  return ops::centre(node.input(i), spread(node.optional_input(zero), node.input(i), axis), type);
}

Results matmul_integer(Call& node) { return ops::matmul(centred(node, 0, 2, -2), centred(node, 1, 3, -1)); }

Results conv_integer(Call& node) {
  return convolve(node, centred(node, 0, 2, 1), centred(node, 1, 3, 0), {});
}

// A QLinear operator's operand is followed by its scale and its zero point.

Tensor dequantized(Call& node, size_t i, int64_t axis = 0) {
  const Tensor x = node.input(i);
  return ops::dequantize(x, spread(node.input(i + 1), x, axis), spread(node.optional_input(i + 2), x, axis));
}

Tensor scalar_input(Call& node, size_t i) { return ops::reshape(node.input(i), {}); }

/// If it is missing, the type is that of input 0.
Tensor zero_point(Call& node, size_t i) {
  return node.optional_input(i) ? scalar_input(node, i) : ops::scalar_like(node.input(0), 0);
}

/// With the scale at `scale`, and the zero point after it.
Tensor quantized(Call& node, const Tensor& y, size_t scale) {
  return ops::quantize(y, scalar_input(node, scale), zero_point(node, scale + 1));
}

/// Likewise, but the zero point is added before the rounding, so an odd one sends halves the other way.
/// ONNX Runtime's sums, products and windowed pools do so, and equal scales make halves common there.
Tensor shifted_and_rounded(Call& node, const Tensor& y, size_t scale) {
  const Tensor zero = zero_point(node, scale + 1);
  ops::require_integer(zero);
  const Tensor steps = ops::add(ops::divide(y, scalar_input(node, scale)), ops::cast(zero, y.type()));
  return ops::cast(ops::round(steps), zero.type());
}

/// Integer sums times `factor`, which holds all the scales, plus the zero point at `zero`.
Tensor requantized(Call& node, const Tensor& sums, const Tensor& factor, size_t zero) {
  const Tensor steps = ops::multiply(ops::cast(sums, factor.type()), factor);
  return ops::quantize(steps, ops::scalar_like(steps, 1), zero_point(node, zero));
}

Tensor plus_bias(Call& node, const Tensor& sums, size_t bias, int64_t axis) {
  if (!node.optional_input(bias)) return sums;
  const Tensor addend = spread(node.input(bias), sums, axis);
  ops::require_broadcasts_to(addend, sums.shape());
  return ops::add(sums, addend);
}

/// A QLinear product's result. The scale of its second operand may vary along an axis of the sums.
Tensor rescaled(Call& node, const Tensor& sums, int64_t axis) {
  const Tensor scales = ops::multiply(spread(node.input(1), sums, -2), spread(node.input(4), sums, axis));
  return requantized(node, sums, ops::divide(scales, scalar_input(node, 6)), 7);
}

Results qlinear_matmul(Call& node) {
  return rescaled(node, ops::matmul(centred(node, 0, 2, -2), centred(node, 3, 5, -1)), -1);
}

Results qlinear_conv(Call& node) {
  const Tensor sums = convolve(node, centred(node, 0, 2, 1), centred(node, 3, 5, 0), {});
  return rescaled(node, plus_bias(node, sums, 8, 1), 1);
}

/// The result is quantised if it has a zero point, whether or not it has a scale.
Results qgemm(Call& node) {
  const auto matrix = [&](size_t i, std::string_view transposed, int64_t axis) {
    const Tensor x = ops::transpose(node.input(i), node.flag(transposed) ? ops::Axes{1, 0} : ops::Axes{0, 1});
    return ops::centre(x, spread(node.optional_input(i + 2), x, axis));
  };
  const Tensor a = matrix(0, "transA", 0);
  const Tensor sums = plus_bias(node, ops::matmul(a, matrix(3, "transB", 1)), 6, 1);
  Tensor factor = ops::multiply(ops::scale(spread(node.input(1), sums, 0), node.real("alpha", 1)),
                                spread(node.input(4), sums, 1));
  if (node.optional_input(7)) factor = ops::divide(factor, scalar_input(node, 7));
  if (node.optional_input(8)) return requantized(node, sums, factor, 8);
  return ops::multiply(ops::cast(sums, factor.type()), factor);
}

template <auto kFunction>
Results qlinear_binary(Call& node) {
  return shifted_and_rounded(node, kFunction(dequantized(node, 0), dequantized(node, 3)), 6);
}

Results qlinear_sigmoid(Call& node) { return quantized(node, ops::sigmoid(dequantized(node, 0)), 3); }

Results qlinear_leaky_relu(Call& node) {
  const Tensor x = dequantized(node, 0);
  return quantized(node, ops::leaky_relu(x, ops::scalar_like(x, node.real("alpha", 0.01F))), 3);
}

Results qlinear_softmax(Call& node) {
  const Tensor x = dequantized(node, 0);
  const int axis = node.axis(x, -1);
  const bool is_matrix = node.required<int64_t>("opset") < 13;  // as for Softmax
  const Tensor y = ops::softmax(x, ops::axes_between(axis, is_matrix ? x.rank() : axis + 1));
  // ONNX Runtime multiplies by a whole number of steps, where the others divide by the scale.
  return requantized(node, y, ops::floor(ops::reciprocal(scalar_input(node, 3))), 4);
}

Results qlinear_where(Call& node) {
  return quantized(node, ops::where(node.input(0), dequantized(node, 1), dequantized(node, 4)), 7);
}

/// The means of input 0 over some axes, from exact sums.
Tensor quantized_means(Call& node, const ops::Axes& axes) {
  const Tensor x = centred(node, 0, 2, 0, DType::I64);
  Dim count = 1;
  for (const int axis : axes) count = count * x.dim(axis);
  const Tensor factor = ops::map(
      scalar_input(node, 1), scalar_input(node, 3),
      [&](const te::Expr& from, const te::Expr& to) { return from / (to * te::cast(to.type(), count)); });
  return requantized(node, ops::reduce_sum(x, axes), factor, 4);
}

Results qlinear_global_average_pool(Call& node) {
  const Tensor x = node.input(0);
  ops::require_rank_at_least(x, 2);
  const int last = node.flag("channels_last") ? 1 : 0;
  return quantized_means(node, ops::axes_between(2 - last, x.rank() - last));
}

Results qlinear_average_pool(Call& node) {
  ops::require_rank_at_least(node.input(0), 3);
  const int rank = node.input(0).rank();
  const int channels = node.flag("channels_last") ? rank - 1 : 1;
  const Tensor x = ops::transpose(dequantized(node, 0), ops::moving_axis(rank, channels, 1));
  const auto windows = windows_over(node, x, node.required<Integers>("kernel_shape"), node.flag("ceil_mode"));
  const bool counts_all = node.flag("count_include_pad");

  // ONNX Runtime hands one window over the whole image to its global pool, which rounds halves differently.
  const Shape taps = ops::Sliding(x, windows).taps();
  const Shape shape = x.shape();
  const auto is_padded = [](const ops::Window& window) { return window.pad_before + window.pad_after != 0; };
  if (taps == Shape(shape.begin() + 2, shape.end()) && std::ranges::none_of(windows, is_padded))
    return qlinear_global_average_pool(node);

  // Unlike AveragePool, it also counts what a rounded-up window covers beyond the padding.
  const auto count = static_cast<double>(element_count(taps).value());
  const Tensor means = counts_all ? ops::divide(ops::sum_pool(x, windows), ops::scalar_like(x, count))
                                  : ops::average_pool(x, windows, false);
  return shifted_and_rounded(node, ops::transpose(means, ops::moving_axis(rank, 1, channels)), 3);
}

Results qlinear_concat(Call& node) {
  std::vector parts{dequantized(node, 2)};
  for (size_t i = 5; i < node.input_count(); i += 3) parts.push_back(dequantized(node, i));
  return quantized(node,
                   ops::concat(parts, ops::resolve_axis(node.required<int64_t>("axis"), parts[0].rank())), 0);
}

/// `a` times input 1 less its zero point, times `scale`, plus a bias. The scale broadcasts to the result.
Tensor scaled_product(Call& node, const Tensor& a, const Tensor& scale, size_t zero, size_t bias) {
  const Tensor y = ops::scaled_matmul(a, centred(node, 1, zero, -1), scale);
  return node.optional_input(bias) ? ops::add(y, node.input(bias)) : y;
}

Results dynamic_quantize_matmul(Call& node) {
  const auto [values, scale, zero] = ops::quantize_to_fit(node.input(0));
  return scaled_product(node, ops::centre(values, zero), ops::multiply(scale, node.input(2)), 3, 4);
}

Results matmul_integer_to_float(Call& node) {
  return scaled_product(node, centred(node, 0, 4, -2), ops::multiply(node.input(2), node.input(3)), 5, 6);
}

constexpr auto kConverters = std::to_array<Converter>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, kMicrosoft, Takes::Packed},
    {"DequantizeLinear", dequantize_linear, "", Takes::Packed},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"DynamicQuantizeMatMul", dynamic_quantize_matmul, kMicrosoft},
    {"MatMulInteger", matmul_integer},
    {"MatMulIntegerToFloat", matmul_integer_to_float, kMicrosoft},
    {"QGemm", qgemm, kMicrosoft},
    {"QLinearAdd", qlinear_binary<ops::add>, kMicrosoft},
    {"QLinearAveragePool", qlinear_average_pool, kMicrosoft},
    {"QLinearConcat", qlinear_concat, kMicrosoft},
    {"QLinearConv", qlinear_conv},
    {"QLinearGlobalAveragePool", qlinear_global_average_pool, kMicrosoft},
    {"QLinearLeakyRelu", qlinear_leaky_relu, kMicrosoft},
    {"QLinearMatMul", qlinear_matmul},
    {"QLinearMul", qlinear_binary<ops::multiply>, kMicrosoft},
    {"QLinearSigmoid", qlinear_sigmoid, kMicrosoft},
    {"QLinearSoftmax", qlinear_softmax, kMicrosoft},
    {"QLinearWhere", qlinear_where, kMicrosoft},
    {"QuantizeLinear", quantize_linear, kMicrosoft},
    {"QuantizeLinear", quantize_linear},
});

}  // namespace

std::span<const Converter> quantized_converters() { return kConverters; }

}  // namespace sureshot::onnx
