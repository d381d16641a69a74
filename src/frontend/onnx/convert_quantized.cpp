// Quantised operators. They dequantise, compute in floats and quantise.

#include <array>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/windows.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/matmul.h"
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

Results dequantize_linear(Call& node) {
  const Tensor x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  const Tensor y = ops::dequantize(x, spread(node.input(1), x, axis, block),
                                   spread(node.optional_input(2), x, axis, block));
  return frontend::cast({y, node.typed_input(1).type}, node.type("output_dtype", node.typed_input(1).type));
}

Results dynamic_quantize_linear(Call& node) {
  const auto [values, scale, zero] = ops::quantize_to_fit(node.input(0));
  return std::vector{values, scale, zero};
}

/// Input i less the zero point at `zero`, which may vary along an axis.
Tensor centred(Call& node, size_t i, size_t zero, int64_t axis, DType type) {
  return ops::centre(node.input(i), spread(node.optional_input(zero), node.input(i), axis), type);
}

/// The exact int32 sums of `depth` products of two centred bytes. Floats are far faster, and hold whole
/// numbers up to 2^24, so the first factor is taken as two digits of base 16 where that keeps the sums so
/// small.
Tensor integer_product(Call& node, int64_t a_axis, int64_t b_axis, const Dim& depth, const auto& product) {
  const bool are_bytes = size_of(node.input(0).type()) == 1 && size_of(node.input(1).type()) == 1;
  const DType type = are_bytes && depth.value() <= (1 << 24) / (16 * 255) ? DType::F32 : DType::I32;
  const Tensor a = centred(node, 0, 2, a_axis, type);
  const Tensor b = centred(node, 1, 3, b_axis, type);
  if (type == DType::I32) return product(a, b);
  const Tensor high = ops::round(ops::scale(a, 1.0 / 16));
  const Tensor low = ops::subtract(a, ops::scale(high, 16));
  return ops::add(ops::cast(ops::scale(product(high, b), 16), DType::I32),
                  ops::cast(product(low, b), DType::I32));
}

Results matmul_integer(Call& node) {
  const Tensor a = node.input(0);
  return integer_product(node, -2, -1, a.dim(ops::resolve_axis(-1, a.rank())), ops::matmul);
}

Results conv_integer(Call& node) {
  const Tensor w = node.input(1);
  return integer_product(node, 1, 0,
                         element_count(ops::with_axis(w.shape(), ops::resolve_axis(0, w.rank()), 1)),
                         [&](const Tensor& a, const Tensor& b) { return convolve(node, a, b, {}); });
}

// A QLinear operator's operand is followed by its scale and its zero point.

Tensor dequantized(Call& node, size_t i, int64_t axis = 0) {
  const Tensor x = node.input(i);
  return ops::dequantize(x, spread(node.input(i + 1), x, axis), spread(node.optional_input(i + 2), x, axis));
}

/// With the scale at `scale`, and the zero point after it. If that is missing, the type is that of input 0.
Tensor quantized(Call& node, const Tensor& y, size_t scale) {
  return ops::quantize(
      y, ops::reshape(node.input(scale), {}),
      ops::reshape(node.optional_input(scale + 1).value_or(ops::scalar_like(node.input(0), 0)), {}));
}

/// Sums of products of two operands, with the int32 bias at `bias`, times the scales of both.
Tensor rescaled(Call& node, const Tensor& sums, int64_t axis, size_t bias) {
  const Tensor all = node.optional_input(bias)
                         ? ops::add(sums, ops::cast(spread(node.input(bias), sums, axis), DType::F32))
                         : sums;
  return ops::multiply(all,
                       ops::multiply(spread(node.input(1), sums, -2), spread(node.input(4), sums, axis)));
}

Results qlinear_matmul(Call& node) {
  const Tensor sums = ops::matmul(centred(node, 0, 2, -2, DType::F32), centred(node, 3, 5, -1, DType::F32));
  return quantized(node, rescaled(node, sums, -1, 8), 6);
}

Results qlinear_conv(Call& node) {
  const Tensor sums =
      convolve(node, centred(node, 0, 2, 1, DType::F32), centred(node, 3, 5, 0, DType::F32), {});
  return quantized(node, rescaled(node, sums, 1, 8), 6);
}

Results qgemm(Call& node) {
  const auto matrix = [&](size_t i, std::string_view flag) {
    const Tensor x = centred(node, i, i + 2, node.flag(flag) ? 0 : 1, DType::F32);
    return node.flag(flag) ? ops::transpose_matrices(x) : x;
  };
  const Tensor y = ops::scale(rescaled(node, ops::matmul(matrix(0, "transA"), matrix(3, "transB")), -1, 6),
                              node.real("alpha", 1));
  return node.optional_input(7) ? quantized(node, y, 7) : y;
}

template <auto kFunction>
Results qlinear_binary(Call& node) {
  return quantized(node, kFunction(dequantized(node, 0), dequantized(node, 3)), 6);
}

Results qlinear_sigmoid(Call& node) { return quantized(node, ops::sigmoid(dequantized(node, 0)), 3); }

Results qlinear_leaky_relu(Call& node) {
  const Tensor x = dequantized(node, 0);
  return quantized(node, ops::leaky_relu(x, ops::scalar_like(x, node.real("alpha", 0.01F))), 3);
}

Results qlinear_average_pool(Call& node) {
  if (node.flag("channels_last")) refuse("channels_last is not supported");
  const Tensor x = dequantized(node, 0);
  const auto windows = windows_over(node, x, node.required<Integers>("kernel_shape"), node.flag("ceil_mode"));
  return quantized(node, ops::average_pool(x, windows, node.flag("count_include_pad")), 3);
}

Results qlinear_global_average_pool(Call& node) {
  const Tensor x = dequantized(node, 0);
  const int last = node.flag("channels_last") ? 1 : 0;
  return quantized(node, ops::reduce_mean(x, ops::axes_between(2 - last, x.rank() - last)), 3);
}

Results qlinear_concat(Call& node) {
  std::vector parts{dequantized(node, 2)};
  for (size_t i = 5; i < node.input_count(); i += 3) parts.push_back(dequantized(node, i));
  return quantized(node,
                   ops::concat(parts, ops::resolve_axis(node.required<int64_t>("axis"), parts[0].rank())), 0);
}

/// `a`, which is dequantised, times input 1 with its scale and zero point, plus a bias.
Tensor times_quantized(Call& node, const Tensor& a, size_t scale, size_t zero, size_t bias) {
  const Tensor sums = ops::matmul(a, centred(node, 1, zero, -1, DType::F32));
  const Tensor y = ops::multiply(sums, spread(node.input(scale), sums, -1));
  return node.optional_input(bias) ? ops::add(y, node.input(bias)) : y;
}

Results dynamic_quantize_matmul(Call& node) {
  const auto [values, scale, zero] = ops::quantize_to_fit(node.input(0));
  return times_quantized(node, ops::dequantize(values, scale, zero), 2, 3, 4);
}

Results matmul_integer_to_float(Call& node) {
  const Tensor a = node.input(0);
  return times_quantized(
      node, ops::dequantize(a, spread(node.input(2), a, -2), spread(node.optional_input(4), a, -2)), 3, 5, 6);
}

constexpr auto kConverters = std::to_array<Converter>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, kMicrosoft},
    {"DequantizeLinear", dequantize_linear},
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
    {"QuantizeLinear", quantize_linear, kMicrosoft},
    {"QuantizeLinear", quantize_linear},
});

}  // namespace

std::span<const Converter> quantized_converters() { return kConverters; }

}  // namespace sureshot::onnx
