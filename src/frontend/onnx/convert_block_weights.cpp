// Layers whose weights alone are quantised, in blocks.

#include <array>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/block_weights.h"
#include "ops/create.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

/// The zero points at input 3, of unsigned codes in bytes. Without any, they lie in the middle of the range.
Tensor zero_points(Call& node, const Shape& shape, int64_t bits) {
  const std::optional<Tensor> given = node.optional_input(3);
  if (!given) return ops::scalar(node.builder(), te::Scalar::of_integer(DType::U8, 1 << (bits - 1)));
  return is_float(given->type()) ? ops::reshape(*given, shape) : ops::unpack_rows({*given, shape, bits});
}

/// [N, K]: a row for each column of the result.
Shape shape_of_weights(Call& node) {
  return frontend::as_shape({node.required<int64_t>("N"), node.required<int64_t>("K")});
}

/// Rows of `depth` elements, with zeros after them up to `length`. A product then has only whole blocks.
Tensor padded_to(const Tensor& x, const Dim& depth, const Dim& length) {
  ops::require_rank_at_least(x, 1);
  if (x.dim(x.rank() - 1) != depth) {
    x.builder().require_equal(
        x.dim(x.rank() - 1), depth,
        fmt::format("cannot multiply {} by weights with K = {}: their inner dimensions differ",
                    to_string(x.shape()), to_string(depth)));
  }
  std::vector<ops::Margins> margins(x.rank());
  margins.back().after = length - depth;
  return depth == length ? x : ops::pad(x, margins, ops::scalar_like(x, 0));
}

Results matmul_nbits(Call& node) {
  if (node.optional_input(4)) refuse("g_idx, which gives each weight its block, is not supported");
  if (node.flag("weight_prepacked")) refuse("weight_prepacked, a layout for one GPU, is not supported");
  // Above 1 it allows less than float32, so another runtime may differ as on any quantised model.
  constexpr int64_t kInt8Level = 4;
  const int64_t accuracy = node.integer("accuracy_level", 0);
  if (accuracy > 1) node.builder().origin().is_quantized = true;
  node.builder().allow_bytes_with(node.input(1), accuracy == kInt8Level);

  const int64_t bits = node.integer("bits", 4);
  const auto block = node.required<int64_t>("block_size");
  if (block < 1 || block % ops::codes_per_byte(bits) != 0)
    refuse("block_size = {} does not fill whole bytes with weights of {} bits", block, bits);
  const Shape shape = shape_of_weights(node);
  const Shape blocks{shape[0], ceil_div(shape[1], block)};
  const Tensor padded = ops::decode({.codes = {node.input(1), {shape[0], blocks[1] * block}, bits},
                                     .scales = ops::reshape(node.input(2), blocks),
                                     .zeros = zero_points(node, blocks, bits),
                                     .axis = 1,
                                     .block = block});
  const Tensor y =
      ops::matmul(padded_to(node.input(0), shape[1], padded.dim(1)), ops::transpose_matrices(padded));

  const std::optional<Tensor> bias = node.optional_input(5);
  if (bias) ops::require_shape(*bias, {shape[0]});
  return bias ? ops::add(y, *bias) : y;
}

/// A sign, then a float of 3 bits over the largest one.
constexpr std::array<float, 16> kFloat4{
    0, 1.F / 192,  2.F / 3,  1,  1.F / 3,  1.F / 2,  1.F / 6,  1.F / 4,
    0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -1.F / 2, -1.F / 6, -1.F / 4,
};
/// Quantiles of a normal distribution, as the QLoRA paper defines them.
constexpr std::array<float, 16> kNormalFloat4{
    -1,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1,
};

Results matmul_bnb4(Call& node) {
  if (node.flag("training_mode") || !node.flag("transB", true))
    refuse("training_mode and transB = 0, which serve training, are not supported");
  const auto kind = node.required<int64_t>("quant_type");
  if (kind != 0 && kind != 1) refuse("quant_type = {} is not supported; 0 (FP4) and 1 (NF4) are", kind);
  const Shape shape = shape_of_weights(node);
  const Tensor weights = ops::reshape(
      ops::decode_levels(node.input(1), element_count(shape), kind == 0 ? kFloat4 : kNormalFloat4,
                         node.input(2), node.required<int64_t>("block_size")),
      shape);
  return ops::matmul(node.input(0), ops::transpose_matrices(weights));
}

/// The table has a 4-bit type, or else is bytes that are packed along its last axis.
Results gather_block_quantized(Call& node) {
  const int64_t bits = node.integer("bits", 4);
  const Tensor scales = node.input(2);
  const int axis = ops::resolve_axis(node.integer("quantize_axis", 1), scales.rank());
  const auto gather = [&](const ops::Packed& codes, const Tensor& zeros) {
    ops::require_rank(scales, static_cast<int>(codes.shape.size()));
    return ops::gather_decoded({codes, scales, zeros, axis, node.integer("block_size", 128)}, node.input(1),
                               ops::resolve_axis(node.integer("gather_axis", 0), scales.rank()));
  };
  if (const std::optional<ops::Packed> codes = node.packed_input(0)) {
    if (bits != codes->bits) refuse("bits = {}, but the table's type has {}", bits, codes->bits);
    return gather(*codes, node.unpacked_input(3).value_or(ops::scalar_like(scales, 0)));
  }

  const Tensor bytes = node.input(0);
  if (axis != bytes.rank() - 1) refuse("a table of uint8 must have its last axis as quantize_axis");
  if (node.packed_input(3)) refuse("a table of uint8 must have zero points of uint8");
  const Shape shape = ops::with_axis(bytes.shape(), axis, bytes.dim(axis) * ops::codes_per_byte(bits));
  return gather({bytes, shape, bits}, zero_points(node, scales.shape(), bits));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"GatherBlockQuantized", gather_block_quantized, kMicrosoft, Takes::Packed},
    {"MatMulBnb4", matmul_bnb4, kMicrosoft},
    {"MatMulNBits", matmul_nbits, kMicrosoft},
});

}  // namespace

std::span<const Converter> block_weight_converters() { return kConverters; }

}  // namespace sureshot::onnx
