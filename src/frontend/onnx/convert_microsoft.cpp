// What ONNX Runtime's optimiser leaves in a model's file.

#include <array>
#include <limits>

#include "frontend/onnx/converters.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Tensor plus_optional(Call& node, const Tensor& x, size_t i) {
  const std::optional<Tensor> addend = node.optional_input(i);
  if (addend) ops::require_broadcasts_to(*addend, x.shape());
  return addend ? ops::add(x, *addend) : x;
}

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

ops::Standardized layer_norm(Call& node, const Tensor& x, size_t scale) {
  ops::require_rank_at_least(x, 1);
  ops::require_broadcasts_to(node.input(scale), x.shape());
  ops::Standardized result = ops::standardize(x, {x.rank() - 1}, node.real("epsilon", 1e-12F));
  result.value = plus_optional(node, ops::multiply(result.value, node.input(scale)), scale + 1);
  return result;
}

Results skip_layer_normalization(Call& node) {
  const Tensor sum = plus_optional(node, ops::add(node.input(0), node.input(1)), 4);
  const auto [y, mean, inverse_deviation] = layer_norm(node, sum, 2);
  const DType type = node.typed_input(0).type;
  return std::vector<Typed>{{y, type}, mean, inverse_deviation, {sum, type}};
}

Results skip_simplified_layer_normalization(Call& node) {
  const Tensor sum = plus_optional(node, ops::add(node.input(0), node.input(1)), 3);
  ops::require_rank_at_least(sum, 1);
  if (node.has_output(1) || node.has_output(2)) refuse("its statistics are not supported as outputs");
  const Tensor y =
      ops::multiply(ops::rms_normalize(sum, {sum.rank() - 1}, node.real("epsilon", 1e-12F)), node.input(2));
  return std::vector{y, y, y, sum};
}

Results embed_layer_normalization(Call& node) {
  const Tensor words = node.input(0);
  ops::require_rank(words, 2);
  const auto embed = [&](size_t table, const Tensor& ids) {
    ops::require_rank(node.input(table), 2);
    return ops::gather(node.input(table), ids, 0);
  };
  const Tensor counting = node.builder().compute({words.dim(1)}, [](const te::Indices& at) { return at[0]; });
  Tensor sum = ops::add(embed(2, words), embed(3, node.optional_input(8).value_or(counting)));
  if (node.optional_input(1)) sum = ops::add(sum, embed(4, node.input(1)));

  node.ignore({"mask_index_type"});  // it says whether the second output is used
  const Tensor mask = node.optional_input(7).value_or(ops::full(node.builder(), words.shape(), {DType::I32}));
  ops::require_shape(mask, words.shape());
  const Tensor lengths =
      ops::reduce_sum(ops::cast(ops::equal(mask, ops::scalar_like(mask, 1)), DType::I32), {1});
  return std::vector{layer_norm(node, sum, 5).value, ops::squeeze(lengths, {1}), sum};
}

/// A mask holds each sequence's length, or a flag for each key, or one for each query and key.
Tensor apply_mask(const Tensor& scores, const Tensor& mask, double penalty) {
  if (mask.rank() == 1) return ops::mask_padding(scores, mask, penalty);
  if (mask.rank() != 2 && mask.rank() != 3)
    refuse("a mask of the shape {} is not supported", to_string(mask.shape()));
  const Tensor flags = ops::unsqueeze(mask, mask.rank() == 2 ? ops::Axes{1, 2} : ops::Axes{1});
  ops::require_broadcasts_to(flags, scores.shape());
  return ops::add(scores, ops::where(ops::greater(flags, ops::scalar_like(flags, 0)),
                                     ops::scalar_like(scores, 0), ops::scalar_like(scores, penalty)));
}

/// Queries, keys and values in heads. `mask` is the position of that input, and a bias on the scores is
/// input 5.
Tensor attend(Call& node, const std::vector<Tensor>& qkv, size_t mask) {
  const double scale = node.real("scale", 0);
  const double penalty = node.real("mask_filter_value", -10000);
  Tensor scores = plus_optional(
      node, ops::attention_scores(qkv[0], qkv[1], scale != 0 ? std::optional(scale) : std::nullopt), 5);
  if (node.optional_input(mask)) scores = apply_mask(scores, node.input(mask), penalty);
  if (node.flag("unidirectional"))
    scores = ops::mask_future(scores, qkv[1].dim(2) - qkv[0].dim(2), std::numeric_limits<float>::lowest());
  return ops::merge_heads(ops::attend(ops::softmax(scores, {3}), qkv[2]));
}

Results attention(Call& node) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    refuse("do_rotary and past_present_share_buffer are not supported");
  ops::require_rank(node.input(0), 3);
  const Tensor projected = plus_optional(node, ops::matmul(node.input(0), node.input(1)), 2);
  ops::require_rank(projected, 3);
  const Integers widths = node.list("qkv_hidden_sizes", 3, projected.dim(2).value() / 3);
  std::vector<Tensor> qkv = ops::split(projected, 2, frontend::as_shape(widths));
  for (Tensor& part : qkv) part = ops::split_heads(part, node.required<int64_t>("num_heads"));
  if (const auto past = node.optional_input(4)) {
    ops::require_rank(*past, 5);
    const std::vector<Tensor> halves = ops::split_evenly(*past, 0, 2);
    for (const int i : {1, 2}) qkv[i] = ops::concat({ops::squeeze(halves[i - 1], {0}), qkv[i]}, 2);
  }
  std::vector results{attend(node, qkv, 3)};
  if (node.has_output(1)) results.push_back(ops::stack({qkv[1], qkv[2]}, 0));
  return results;
}

Results multi_head_attention(Call& node) {
  std::vector qkv{node.input(0), node.input(1), node.input(2)};
  Shape widths;
  for (const Tensor& part : qkv) {
    if (part.rank() != 4) ops::require_rank(part, 3);
    widths.push_back(part.rank() == 3 ? part.dim(2) : part.dim(1) * part.dim(3));
  }
  const std::optional<Tensor> bias = node.optional_input(3);
  if (bias) ops::require_rank(*bias, 1);
  if (node.flag("unidirectional") && qkv[0].dim(qkv[0].rank() - 2) != qkv[1].dim(qkv[1].rank() - 2))
    refuse("unidirectional needs as many new keys as queries; give earlier keys as past_key");
  for (size_t i = 0; i < qkv.size(); ++i) {
    if (qkv[i].rank() == 3)  // else it comes from a cache, in heads and with its bias
      qkv[i] = ops::split_heads(bias ? ops::add(qkv[i], ops::split(*bias, 0, widths)[i]) : qkv[i],
                                node.required<int64_t>("num_heads"));
    if (i > 0 && node.optional_input(5 + i)) qkv[i] = ops::concat({node.input(5 + i), qkv[i]}, 2);
  }
  return std::vector{attend(node, qkv, 4), qkv[1], qkv[2]};
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Attention", attention, kMicrosoft},
    {"BiasGelu", biased<ops::gelu>, kMicrosoft},
    {"EmbedLayerNormalization", embed_layer_normalization, kMicrosoft},
    {"FastGelu", biased<ops::gelu_tanh>, kMicrosoft},
    {"FusedMatMul", fused_matmul, kMicrosoft},
    {"Gelu", biased<ops::gelu>, kMicrosoft},
    {"MultiHeadAttention", multi_head_attention, kMicrosoft},
    {"QuickGelu", quick_gelu, kMicrosoft},
    {"SkipLayerNormalization", skip_layer_normalization, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization, kMicrosoft},
});

}  // namespace

std::span<const Converter> microsoft_converters() { return kConverters; }

}  // namespace sureshot::onnx
