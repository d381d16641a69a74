// Attention in its several forms, and rotary embeddings.

#include <array>
#include <cmath>
#include <limits>

#include "frontend/onnx/converters.h"
#include "graph/control.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pad.h"
#include "ops/recurrent.h"
#include "ops/require.h"
#include "ops/rotary.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// Input i as [B, heads, S, D]. If it has three axes, the attribute `count` says how many heads.
Tensor heads_of(Call& node, size_t i, std::string_view count) {
  const Tensor x = node.input(i);
  if (x.rank() == 3) return ops::split_heads(x, node.required<int64_t>(count));
  ops::require_rank(x, 4);
  node.ignore({count});
  return x;
}

/// Softmax is never computed in less than float32, nor in more than its operands have.
void ignore_softmax_precision(Call& node) { node.ignore({"softmax_precision"}); }

Tensor add_mask(const Tensor& scores, Tensor mask) {
  const Tensor never = ops::scalar_like(scores, kNever);
  ops::require_rank_at_least(mask, 1);
  mask = mask.type() == DType::Bool ? ops::where(mask, ops::scalar_like(scores, 0), never)
                                    : ops::cast(mask, scores.type());
  const int last = mask.rank() - 1;
  if (const Dim missing = scores.dim(3) - mask.dim(last); missing.is_constant() && missing.value() > 0)
    mask = ops::pad(mask, ops::with_axis(std::vector<ops::Margins>(mask.rank()), last, {0, missing.value()}),
                    never);
  ops::require_broadcasts_to(mask, scores.shape());
  return ops::add(scores, mask);
}

/// Masks what `is_causal` and the sliding window exclude. The queries follow the past keys, or are the last
/// of those that fill a static cache.
Tensor mask_by_position(Call& node, const Tensor& scores) {
  const auto bound = [&](std::string_view name) {
    const int64_t size = node.integer(name, -1);
    if (size < -1) refuse("{} must be -1 or more, but is {}", name, size);
    return size == -1 ? std::nullopt : std::optional(size);
  };
  ops::Reach reach{bound("left_window_size"), bound("right_window_size")};
  if (node.flag("is_causal")) reach.after = 0;

  const std::optional<Tensor> past = node.optional_input(4);
  const std::optional<Tensor> lengths = node.optional_input(6);
  const auto start = [&](const te::Expr& batch) -> te::Expr {
    if (past) return past->dim(2);
    return lengths ? te::cast(DType::I64, (*lengths)({batch})) - scores.dim(2) : te::Expr(0);
  };
  return ops::mask_distant(lengths ? ops::mask_padding(scores, *lengths, kNever) : scores, start, reach);
}

Results attention(Call& node) {
  ignore_softmax_precision(node);
  const auto with_past = [&](size_t i, size_t past) {
    const Tensor now = heads_of(node, i, "kv_num_heads");
    return node.optional_input(past) ? ops::concat({node.input(past), now}, 2) : now;
  };
  const Tensor queries = heads_of(node, 0, "q_num_heads");
  const Tensor keys = with_past(1, 4);
  const Tensor values = with_past(2, 5);

  std::vector stages{ops::attention_scores(queries, keys, node.find<float>("scale"))};
  stages.push_back(ops::cap_scores(stages[0], node.real("softcap", 0)));
  Tensor scores = stages[1];
  if (const auto mask = node.optional_input(3)) scores = add_mask(scores, *mask);
  scores = mask_by_position(node, scores);
  stages.insert(stages.end(), {scores, ops::attention_weights(scores)});

  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) refuse("qk_matmul_output_mode = {} is not supported", shown);
  const Tensor y = ops::attend(stages[3], ops::cast(values, scores.type()));
  const DType type = node.typed_input(0).type;
  return std::vector<Typed>{{node.input(0).rank() == 3 ? ops::merge_heads(y) : y, type},
                            {keys, type},
                            {values, node.typed_input(2).type},
                            {stages[shown], type}};
}

Results flex_attention(Call& node) {
  ignore_softmax_precision(node);
  const auto modified = [&](std::string_view name, const Tensor& x) {
    const auto subgraph = node.find<GraphAttribute>(name);
    if (!subgraph) return x;
    const std::vector<Typed> results = node.apply(**subgraph, {x});
    if (results.size() != 1) refuse("{} must have one output", name);
    ops::require_shape(results[0].tensor, x.shape());
    return results[0].tensor;
  };
  const Tensor scores =
      modified("score_mod", ops::attention_scores(node.input(0), node.input(1), node.find<float>("scale")));
  return ops::attend(modified("prob_mod", ops::softmax(scores, {3})), node.input(2));
}

using TokenStep = std::function<Trip(const Dim& token, const Tensors& state)>;

/// As `repeat` gives them: the last state, and then each of the rows stacked. A few tokens are unrolled, so
/// that decoding one copies no state.
Tensors for_each_token(const Dim& length, Tensor state, const TokenStep& step) {
  constexpr int64_t kMostUnrolled = 8;
  if (!length.is_constant() || length == 0 || length.value() > kMostUnrolled)
    return repeat(state.builder(), {.count = length, .carried = {state}}, step);
  std::vector<Tensors> columns;
  for (int64_t token = 0; token < length.value(); ++token) {
    const Trip trip = step(token, {state});
    state = trip.carried.front();
    columns.resize(trip.rows.size());
    for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back(trip.rows[i]);
  }
  Tensors results{state};
  for (const Tensors& rows : columns) results.push_back(ops::stack(rows, 0));
  return results;
}

/// The state, [B, heads, keys' width, values' width], is updated token by token.
Results linear_attention(Call& node) {
  node.ignore({"chunk_size"});
  const auto [decays, corrects] =
      node.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                         {"linear", {false, false}},
                                                         {"gated", {true, false}},
                                                         {"delta", {false, true}}});
  const auto query_heads = node.required<int64_t>("q_num_heads");
  const auto key_heads = node.required<int64_t>("kv_num_heads");
  const int64_t value_heads = node.integer("v_num_heads", 0);
  if (value_heads != 0 && query_heads != key_heads)
    refuse("v_num_heads needs as many query heads as key heads");
  const int64_t heads = value_heads != 0 ? value_heads : key_heads;

  const Tensor values = ops::split_heads(node.input(2), heads);
  const Tensor keys = ops::share_heads(ops::split_heads(node.input(1), key_heads), heads);
  const Tensor queries =
      ops::share_heads(ops::split_heads(node.input(0), query_heads), value_heads != 0 ? heads : query_heads);
  const Dim length = queries.dim(2);
  const auto decay = decays ? std::optional(ops::split_heads(node.input(4), heads)) : std::nullopt;
  const auto rates = corrects ? std::optional(ops::split_heads(
                                    ops::broadcast_to(node.input(5), {keys.dim(0), length, heads}), heads))
                              : std::nullopt;

  for (const Tensor& x : {keys, values, decay.value_or(keys)})
    ops::require_shape(x, {queries.dim(0), heads, length, x.dim(3)});

  const Shape shape{keys.dim(0), heads, keys.dim(3), values.dim(3)};
  const Tensor initial = node.optional_input(3).value_or(ops::broadcast_to(ops::scalar_like(keys, 0), shape));
  ops::require_shape(initial, shape);
  const Tensors results = for_each_token(length, initial, [&](const Dim& number, const Tensors& before) {
    const auto token = [&](const Tensor& x) { return ops::slice(x, {{2, number, 1}}); };
    const Tensor key = token(keys);
    Tensor value = token(values);
    Tensor state = before.front();
    if (decay) state = ops::multiply(state, ops::exp(ops::transpose_matrices(token(*decay))));
    if (rates) value = ops::multiply(token(*rates), ops::subtract(value, ops::matmul(key, state)));
    state = ops::add(state, ops::multiply(ops::transpose_matrices(key), value));
    Trip trip{{state}, {ops::squeeze(ops::attend(token(queries), state), {2})}};
    if (node.has_output(2)) trip.rows.push_back(state);
    return trip;
  });
  const double scale = node.real("scale", 0);
  const Tensor y = ops::scale(ops::merge_heads(ops::transpose(results[1], {1, 2, 0, 3})),
                              scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(keys.dim(3).value())));
  const DType state_type = node.typed_input(node.optional_input(3) ? 3 : 0).type;
  std::vector<Typed> outputs{{y, node.typed_input(0).type}, {results[0], state_type}};
  if (node.has_output(2))
    outputs.push_back({ops::transpose(results[2], ops::moving_axis(5, 0, 1)), state_type});
  return outputs;
}

/// The tables have a row for each position, or else for each token.
Results rotary_embedding(Call& node) {
  const Tensor x = heads_of(node, 0, "num_heads");
  const Tensor cosines = node.input(1);
  const std::optional<Tensor> positions = node.optional_input(3);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  ops::require_rank(cosines, positions ? 2 : 3);
  ops::require_shape(cosines, ops::with_axis(cosines.shape(), cosines.rank() - 1,
                                             floor_div(turned != 0 ? turned : x.dim(3), 2)));
  if (positions) {
    ops::require_rank(*positions, 2);
    ops::check_indices(cosines, *positions, 0);
    ops::require_broadcasts_to(*positions, {x.dim(0), x.dim(2)});
  } else {
    ops::require_broadcasts_to(cosines, {x.dim(0), x.dim(2), cosines.dim(2)});
  }
  const auto row_of = [&](const te::Expr& entry, const te::Expr& token) {
    const te::Indices at{entry, token};
    if (positions) return te::Indices{ops::position_of(ops::broadcast_load(*positions, at), cosines.dim(0))};
    return ops::broadcast_indices({cosines.dim(0), cosines.dim(1)}, at);
  };
  const Tensor y = ops::rotate(x, {cosines, node.input(2), row_of, node.flag("interleaved")});
  return node.input(0).rank() == 3 ? ops::merge_heads(y) : y;
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Attention", attention},
    {"FlexAttention", flex_attention, "ai.onnx.preview"},
    {"LinearAttention", linear_attention},
    {"RotaryEmbedding", rotary_embedding},
});

}  // namespace

std::span<const Converter> attention_converters() { return kConverters; }

}  // namespace sureshot::onnx
