// What ONNX Runtime's optimiser leaves in a model's file, and the quantised forms of those layers.

#include <array>

#include "frontend/onnx/activations.h"
#include "frontend/onnx/bias.h"
#include "frontend/onnx/converters.h"
#include "frontend/onnx/windows.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Tensor plus_optional(Call& node, const Tensor& x, size_t i) { return add_bias(x, node.optional_input(i)); }

template <auto kFunction>
Results biased(Call& node) {
  return kFunction(plus_optional(node, node.input(0), 1));
}

Results quick_gelu(Call& node) { return ops::swish(node.input(0), node.real("alpha", 1.702F)); }

Results fused_matmul(Call& node) {
  const auto factor = [&](size_t i, std::string_view batch, std::string_view matrix) {
    Tensor x = node.input(i);
    if (node.flag(batch) && x.rank() > 2) x = ops::transpose(x, ops::moving_axis(x.rank(), 0, x.rank() - 2));
    return node.flag(matrix) && x.rank() > 1 ? ops::transpose_matrices(x) : x;
  };
  return ops::scale(ops::matmul(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")),
                    node.real("alpha", 1));
}

/// `activation(conv(x, w) + bias + z)`.
Results fused_conv(Call& node) {
  const Tensor y =
      plus_optional(node, convolve(node, node.input(0), node.input(1), node.optional_input(2)), 3);
  const auto name = node.find<std::string_view>("activation");
  const auto values = node.find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  if (values.size() > 2)
    refuse(R"("activation_params" can have two values at most, but has {})", values.size());
  Parameters first{values};
  Parameters second{.values = values, .used = 1};
  return name ? activation_named(std::string(*name), first, second)(y) : y;
}

/// A softmax over the axes from `axis` on. The bias has fewer rows than the data: either each of them serves
/// a run of neighbours, or they take turns.
Results bias_softmax(Call& node) {
  const Tensor x = node.input(0);
  const Shape shape = x.shape();
  const Dim width = element_count(std::span(shape).subspan(node.axis(x, 1)));
  const bool serves_runs = node.required<int64_t>("is_inner_broadcast") != 0;
  const Tensor bias =
      ops::reshape_inferring(node.input(1), serves_runs ? Shape{-1, 1, width} : Shape{1, -1, width});
  const Tensor rows = ops::reshape_inferring(x, ops::with_axis(bias.shape(), serves_runs ? 1 : 0, -1));
  return ops::reshape(ops::softmax(ops::add(rows, bias), {2}), shape);
}

/// Between the memory of two of ONNX Runtime's providers.
Results copy(Call& node) { return node.typed_input(0); }

Results refuse_layout(Call& /*node*/) {
  refuse(
      "ONNX Runtime has laid this model out for one processor; compile the original, or save it again with "
      "graph_optimization_level = ORT_ENABLE_EXTENDED");
}

ops::Standardized layer_norm(Call& node, const Tensor& x, const Tensor& scale,
                             const std::optional<Tensor>& shift) {
  ops::require_rank_at_least(x, 1);
  ops::require_broadcasts_to(scale, x.shape());
  ops::Standardized result = ops::standardize(x, {x.rank() - 1}, node.real("epsilon", 1e-12F));
  result.value = add_bias(ops::multiply(result.value, scale), shift);
  return result;
}

Results skip_layer_normalization(Call& node) {
  const Tensor sum = plus_optional(node, ops::add(node.input(0), node.input(1)), 4);
  const auto [y, mean, inverse_deviation] = layer_norm(node, sum, node.input(2), node.optional_input(3));
  const DType type = node.typed_input(0).type;
  return std::vector<Typed>{
      {y, type}, ops::cast(mean, DType::F32), ops::cast(inverse_deviation, DType::F32), {sum, type}};
}

Results skip_simplified_layer_normalization(Call& node) {
  const Tensor sum = plus_optional(node, ops::add(node.input(0), node.input(1)), 3);
  ops::require_rank_at_least(sum, 1);
  const ops::Axes last{sum.rank() - 1};
  const double epsilon = node.real("epsilon", 1e-12F);
  ops::require_broadcasts_to(node.input(2), sum.shape());
  const Tensor y = ops::multiply(ops::rms_normalize(sum, last, epsilon), node.input(2));
  const Tensor inverse_rms = ops::cast(ops::inverse_rms(sum, last, epsilon), DType::F32);
  const Tensor no_mean = ops::broadcast_to(ops::scalar_like(inverse_rms, 0), inverse_rms.shape());
  const DType type = node.typed_input(0).type;
  return std::vector<Typed>{{y, type}, no_mean, inverse_rms, {sum, type}};
}

/// `real(i, x)` gives the floats that `x` stands for, which is all or part of input i.
std::vector<Tensor> embed_and_normalize(Call& node, const std::optional<Tensor>& positions,
                                        const std::function<Tensor(size_t i, const Tensor& x)>& real) {
  const Tensor words = node.input(0);
  ops::require_rank(words, 2);
  const auto embed = [&](size_t table, const Tensor& ids) {
    ops::require_rank(node.input(table), 2);
    return real(table, ops::gather(node.input(table), ids, 0));
  };
  const Tensor counting = node.builder().compute({words.dim(1)}, [](const te::Indices& at) { return at[0]; });
  Tensor sum = ops::add(embed(2, words), embed(3, positions.value_or(counting)));
  if (node.optional_input(1)) sum = ops::add(sum, embed(4, node.input(1)));

  node.ignore({"mask_index_type"});  // it says whether the second output is used
  const Tensor mask = node.optional_input(7).value_or(ops::full(node.builder(), words.shape(), {DType::I32}));
  ops::require_shape(mask, words.shape());
  const Tensor lengths =
      ops::reduce_sum(ops::cast(ops::equal(mask, ops::scalar_like(mask, 1)), DType::I32), {1});
  const auto shift = node.optional_input(6) ? std::optional(real(6, node.input(6))) : std::nullopt;
  return {layer_norm(node, sum, real(5, node.input(5)), shift).value, ops::squeeze(lengths, {1}), sum};
}

Results embed_layer_normalization(Call& node) {
  return embed_and_normalize(node, node.optional_input(8), [](size_t, const Tensor& x) { return x; });
}

/// Inputs 2 to 6 have their scales at 8 to 12, and their zero points at 13 to 17.
Results quantized_embed_layer_normalization(Call& node) {
  return embed_and_normalize(node, std::nullopt, [&](size_t i, const Tensor& x) {
    return ops::dequantize(x, ops::reshape(node.input(i + 6), {}), ops::reshape(node.input(i + 11), {}));
  });
}

constexpr std::string_view kBlockedLayout = "com.microsoft.nchwc";

constexpr auto kConverters = std::to_array<Converter>({
    {"BiasGelu", biased<ops::gelu>, kMicrosoft},
    {"BiasSoftmax", bias_softmax, kMicrosoft},
    {"EmbedLayerNormalization", embed_layer_normalization, kMicrosoft},
    {"FastGelu", biased<ops::gelu_tanh>, kMicrosoft},
    {"FusedConv", fused_conv, kMicrosoft},
    {"FusedMatMul", fused_matmul, kMicrosoft},
    {"Gelu", biased<ops::gelu>, kMicrosoft},
    {"MemcpyFromHost", copy},
    {"MemcpyToHost", copy},
    {"QEmbedLayerNormalization", quantized_embed_layer_normalization, kMicrosoft},
    {"QuickGelu", quick_gelu, kMicrosoft},
    {"SkipLayerNormalization", skip_layer_normalization, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization, kMicrosoft},
    {"TransposeMatMul", fused_matmul, kMicrosoft},

    {"AveragePool", refuse_layout, kBlockedLayout},
    {"Conv", refuse_layout, kBlockedLayout},
    {"GlobalAveragePool", refuse_layout, kBlockedLayout},
    {"GlobalMaxPool", refuse_layout, kBlockedLayout},
    {"MaxPool", refuse_layout, kBlockedLayout},
    {"ReorderInput", refuse_layout, kBlockedLayout},
    {"ReorderOutput", refuse_layout, kBlockedLayout},
    {"Upsample", refuse_layout, kBlockedLayout},
    {"NhwcFusedConv", refuse_layout, kMicrosoft},
});

}  // namespace

std::span<const Converter> microsoft_converters() { return kConverters; }

}  // namespace sureshot::onnx
