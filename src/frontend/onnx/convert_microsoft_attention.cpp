// ONNX Runtime's Attention, MultiHeadAttention and RotaryEmbedding.

#include <array>
#include <limits>

#include "frontend/onnx/bias.h"
#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/concat.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/quantize.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/rotary.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

/// Whether a mask hides the score at [b, head, query, key].
te::Expr is_hidden(const Tensor& mask, const Shape& scores, const te::Indices& at) {
  ops::require_integer(mask);
  const auto entry = [&](const te::Indices& place) {
    return te::cast(DType::I64, ops::broadcast_load(mask, place));
  };
  if (mask.rank() == 2) {  // a flag for each key
    ops::require_broadcasts_to(mask, {scores[0], scores[3]});
    return entry({at[0], at[3]}) <= 0;
  }
  if (mask.rank() == 3) {  // one for each query and key
    ops::require_broadcasts_to(mask, {scores[0], scores[2], scores[3]});
    return entry({at[0], at[2], at[3]}) <= 0;
  }
  if (mask.rank() != 1) refuse("a mask of the shape {} is not supported", to_string(mask.shape()));

  // Where each sequence ends. Then may come where each starts, or offsets that serve only packed inputs.
  const Dim& batch = scores[0];
  if (mask.dim(0) == batch * 2) return at[3] >= entry({at[0]}) || at[3] < entry({at[0] + batch});
  if (mask.dim(0) != batch * 3 + 2) ops::require_shape(mask, {batch});
  return at[3] >= entry({at[0]});
}

struct Attended {
  Tensor result;
  Tensor scores;  // as the softmax takes them
};

/// Queries, keys and values in heads. The bias is added to the scores.
Attended attend(Call& node, const std::vector<Tensor>& qkv, const std::optional<Tensor>& mask,
                const std::optional<Tensor>& bias) {
  const double scale = node.real("scale", 0);
  const Tensor scores =
      add_bias(ops::attention_scores(qkv[0], qkv[1], scale != 0 ? std::optional(scale) : std::nullopt), bias);

  const double penalty = node.real("mask_filter_value", -10000);
  const bool is_causal = node.flag("unidirectional");
  const Dim past = qkv[1].dim(2) - qkv[0].dim(2);
  const auto penalised = [&](const te::Indices& at) {
    const te::Expr score = scores(at);
    te::Expr added = ops::like(score, 0);
    if (mask) added = select(is_hidden(*mask, scores.shape(), at), ops::like(score, penalty), added);
    // In place of the mask's penalty and not on top of it, which matters to a query that has no key left.
    if (is_causal)
      added = select(at[3] > at[2] + past, ops::like(score, std::numeric_limits<float>::lowest()), added);
    return score + added;
  };
  const Tensor masked = mask || is_causal ? node.builder().compute(scores.shape(), penalised) : scores;
  return {ops::merge_heads(ops::attend(ops::softmax(masked, {3}), qkv[2])), masked};
}

struct Cache {
  Tensor present;
  Tensor filled;  // the part of it that holds tokens
};

/// The tokens are along the last axis but one. With `count`, the number of earlier tokens, the past is a
/// buffer of a fixed capacity.
Cache append(const Tensor& past, const Tensor& rows, const std::optional<te::Expr>& count) {
  const int axis = rows.rank() - 2;
  if (!count) {
    const Tensor present = ops::concat({past, rows}, axis);
    return {present, present};
  }
  ops::require_rank(past, rows.rank());
  const Dim first = ops::size_within(
      past.builder(), *count, past.dim(axis) - rows.dim(axis),
      fmt::format("past_sequence_length leaves no room for the new tokens in {}", to_string(past.shape())));
  const Tensor present = ops::overwrite_rows(past, axis, first, rows, past.dim(axis));
  return {present, ops::slice(present, {{axis, 0, first + rows.dim(axis)}})};
}

struct SelfAttention {
  Tensor product;  // the queries, the keys and the values side by side, without their bias, which is input 2
  std::optional<Tensor> mask;
  std::optional<Tensor> past;  // the keys, stacked on the values
  std::optional<Tensor> bias;
  std::optional<te::Expr> past_length;
};

Results attend_to_self(Call& node, SelfAttention operands) {
  auto& [product, mask, past, bias, past_length] = operands;
  if (node.flag("do_rotary")) refuse("do_rotary is not supported");
  node.ignore({"rotary_embedding_dim"});
  if (node.flag("past_present_share_buffer") != (past && past_length))
    refuse("past_present_share_buffer, a past and its length must come together");
  ops::require_rank(node.input(0), 3);
  const Tensor projected = add_bias(product, node.optional_input(2));
  ops::require_rank(projected, 3);
  const Integers widths = node.list("qkv_hidden_sizes", 3, projected.dim(2).value() / 3);
  std::vector<Tensor> qkv = ops::split(projected, 2, frontend::as_shape(widths));
  for (Tensor& part : qkv) part = ops::split_heads(part, node.required<int64_t>("num_heads"));

  std::optional<Tensor> present;
  if (past || node.has_output(1)) present = ops::stack({qkv[1], qkv[2]}, 0);
  if (past) {
    const Cache cache = append(*past, present.value(), past_length);
    for (const int i : {1, 2}) qkv[i] = ops::take(cache.filled, 0, i - 1);
    present = cache.present;
  }
  if (mask && mask->rank() == 2 && mask->dim(1) == 1) mask.reset();  // ONNX Runtime takes this for no mask
  std::vector results{attend(node, qkv, mask, bias).result};
  if (present) results.push_back(*present);
  return results;
}

std::optional<te::Expr> optional_integer(Call& node, size_t i) {
  return node.optional_input(i) ? std::optional(node.input_integer(i)) : std::nullopt;
}

Results attention(Call& node) {
  return attend_to_self(node, {ops::matmul(node.input(0), node.input(1)), node.optional_input(3),
                               node.optional_input(4), node.optional_input(5), optional_integer(node, 6)});
}

/// Only the first product is of integers. The weights' scale and zero point may vary by column.
Results quantized_attention(Call& node) {
  const Tensor weights = ops::centre(node.input(1), node.optional_input(7));
  const Tensor scale = ops::multiply(ops::reshape(node.input(3), {}), node.input(4));
  ops::require_rank(weights, 2);
  ops::require_broadcasts_to(scale, {weights.dim(1)});
  return attend_to_self(
      node, {ops::scaled_matmul(ops::centre(node.input(0), node.optional_input(6)), weights, scale),
             node.optional_input(5), node.optional_input(8)});
}

/// The first three inputs. One that is [B, S, heads, n, D] holds n of them.
std::vector<Tensor> unpacked_operands(Call& node) {
  std::vector<Tensor> qkv;
  for (size_t i = 0; qkv.size() < 3; ++i) {
    const Tensor x = node.input(i);
    if (x.rank() != 5) {
      qkv.push_back(x);
      continue;
    }
    const auto count = static_cast<int64_t>(3 - i);
    ops::require_shape(x, {x.dim(0), x.dim(1), node.required<int64_t>("num_heads"), count, x.dim(4)});
    for (int64_t part = 0; part < count; ++part)
      qkv.push_back(ops::reshape(ops::take(x, 3, part), {x.dim(0), x.dim(1), x.dim(2) * x.dim(4)}));
  }
  return qkv;
}

/// In heads, and with their bias.
std::vector<Tensor> operands_in_heads(Call& node) {
  std::vector<Tensor> qkv = unpacked_operands(node);
  Shape widths;
  for (const Tensor& part : qkv) {
    if (part.rank() != 4) ops::require_rank(part, 3);
    widths.push_back(part.rank() == 3 ? part.dim(2) : part.dim(1) * part.dim(3));
  }
  const std::optional<Tensor> bias = node.optional_input(3);
  if (bias) ops::require_rank(*bias, 1);
  for (size_t i = 0; i < qkv.size(); ++i) {
    if (qkv[i].rank() == 3)  // else it comes from a cache, in heads and with its bias
      qkv[i] = ops::split_heads(bias ? ops::add(qkv[i], ops::split(*bias, 0, widths)[i]) : qkv[i],
                                node.required<int64_t>("num_heads"));
  }
  return qkv;
}

/// A beam search leaves each token where it was written. `origins`, which is [batch, beams, capacity], says
/// in which beam that was, for all but the last `fresh` tokens.
Tensor follow_beams(const Tensor& cache, const Tensor& origins, const Dim& fresh) {
  ops::require_indices(origins);
  ops::require_rank(origins, 3);
  Builder& builder = cache.builder();
  const Dim beams = origins.dim(1);
  const Dim earlier = cache.dim(2) - fresh;
  const std::string reason =
      fmt::format("cache_indirection, {}, does not fit the cache", to_string(origins.shape()));
  builder.require_equal(origins.dim(0) * beams, cache.dim(0), reason);
  builder.require_at_most(earlier, origins.dim(2), reason);
  return builder.compute(cache.shape(), [&](const te::Indices& at) {
    const te::Expr search = floor_div(at[0], beams);
    const te::Expr beam =
        te::checked(te::cast(DType::I64, origins({search, mod(at[0], beams), at[2]})), beams);
    return guard(at[2] < earlier, cache(ops::with_axis(at, 0, search * beams + beam)), cache(at));
  });
}

Results multi_head_attention(Call& node) {
  std::vector<Tensor> qkv = operands_in_heads(node);
  // With other lengths, ONNX Runtime starts the diagonal at the first key but lets the last query see all.
  const Dim queries = qkv[0].dim(2);
  const Dim keys = qkv[1].dim(2);
  if (node.flag("unidirectional") && queries != 1 && queries != keys)
    node.builder().require_equal(
        queries, keys, "unidirectional needs as many new keys as queries; give earlier keys as past_key");

  // Attention to an encoder is given these two as well, and has no use for them.
  const std::optional<te::Expr> past_length = optional_integer(node, 8);
  const std::optional<Tensor> origins = node.optional_input(9);
  std::vector<Tensor> present = qkv;
  for (const size_t i : {1, 2}) {
    if (!node.optional_input(5 + i)) continue;
    const Cache cache = append(node.input(5 + i), qkv[i], past_length);
    present[i] = cache.present;
    qkv[i] = origins && past_length ? follow_beams(cache.filled, *origins, keys) : cache.filled;
  }
  const Attended attended = attend(node, qkv, node.optional_input(4), node.optional_input(5));
  return std::vector{attended.result, present[1], present[2], attended.scores};
}

/// The positions are [B, S], or one number, from which the tokens count on.
Results rotary_embedding(Call& node) {
  node.ignore({"scale", "is_packed_batching"});  // ONNX Runtime's results depend on neither
  const Tensor given = node.input(0);
  const Tensor positions = node.input(1);
  const Tensor cosines = node.input(2);
  ops::require_rank(cosines, 2);
  ops::require_indices(positions);
  if (given.rank() != 4) ops::require_rank(given, 3);

  const int64_t heads = node.integer("num_heads", 0);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  if (turned != 0 && heads == 0) refuse("rotary_embedding_dim needs num_heads");
  const int64_t width = std::max<int64_t>(2 * cosines.dim(1).value(), 1);
  const Tensor x =
      given.rank() == 4 ? given : ops::split_heads(given, heads != 0 ? heads : given.dim(2).value() / width);
  ops::require_shape(cosines, {cosines.dim(0), floor_div(turned != 0 ? turned : x.dim(3), 2)});
  ops::require_something_to_read(node.builder(), cosines.dim(0), x.shape(), "the rotary tables are empty");
  const bool counts_on = positions.rank() < 2;
  if (!counts_on) ops::require_shape(positions, {x.dim(0), x.dim(2)});
  const Tensor listed = counts_on ? ops::reshape(positions, {}) : positions;

  const auto row_of = [&](const te::Expr& entry, const te::Expr& token) {
    const te::Expr position =
        counts_on ? te::cast(DType::I64, listed({})) + token : te::cast(DType::I64, listed({entry, token}));
    return te::Indices{te::checked(position, cosines.dim(0))};
  };
  const Tensor y = ops::rotate(x, {cosines, node.input(3), row_of, node.flag("interleaved")});
  return given.rank() == 3 ? ops::merge_heads(y) : y;
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Attention", attention, kMicrosoft},
    {"MultiHeadAttention", multi_head_attention, kMicrosoft},
    {"QAttention", quantized_attention, kMicrosoft},
    {"RotaryEmbedding", rotary_embedding, kMicrosoft},
});

}  // namespace

std::span<const Converter> microsoft_attention_converters() { return kConverters; }

}  // namespace sureshot::onnx
