// ONNX Runtime's GroupQueryAttention: rotary embedding, a cache of keys and values, and causal attention.

#include <array>
#include <limits>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/cache.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/normalize.h"
#include "ops/require.h"
#include "ops/rotary.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using te::Expr;

enum Operand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
  kQueryNorm = 14,
  kKeyNorm,
  kNewTokens,  // query_seqlens
};

/// Each is [B, heads, S, D].
struct Projections {
  Tensor queries;
  Tensor keys;
  Tensor values;
};

Projections split_projections(Call& node) {
  const auto heads = node.required<int64_t>("num_heads");
  const auto key_heads = node.required<int64_t>("kv_num_heads");
  if (heads < 1 || key_heads < 1 || heads > INT32_MAX || heads % key_heads != 0)
    refuse("num_heads = {} must be a positive multiple of kv_num_heads = {}", heads, key_heads);
  if (node.optional_input(kKey) || node.optional_input(kValue)) {
    return {ops::split_heads(node.input(kQuery), heads), ops::split_heads(node.input(kKey), key_heads),
            ops::split_heads(node.input(kValue), key_heads)};
  }
  const std::vector<Tensor> parts = ops::split(ops::split_heads(node.input(kQuery), heads + 2 * key_heads), 1,
                                               {heads, key_heads, key_heads});
  return {parts[0], parts[1], parts[2]};
}

Projections projections_of(Call& node) {
  Projections given = split_projections(node);
  const Dim tokens = given.keys.dim(2) == 0 ? 0 : given.queries.dim(2);
  for (const Tensor& x : {given.keys, given.values}) {
    ops::require_same_type(given.queries, x);
    ops::require_shape(x, {given.queries.dim(0), x.dim(1), tokens, given.queries.dim(3)});
  }

  const auto epsilon = static_cast<float>(node.real("qk_norm_epsilon", 1e-6F));
  const auto normalize = [&](Tensor& x, Operand weights, double own_epsilon) {
    if (!node.optional_input(kQueryNorm) && !node.optional_input(kKeyNorm)) return;
    ops::require_shape(node.input(weights), {x.dim(3)});
    x = ops::multiply(ops::rms_normalize(x, {3}, own_epsilon), node.input(weights));
  };
  normalize(given.queries, kQueryNorm, node.real("q_norm_epsilon", epsilon));
  normalize(given.keys, kKeyNorm, node.real("k_norm_epsilon", epsilon));
  return given;
}

/// Nobody sees the cache of a state, so there it need not slide, which would move all its rows.
bool may_grow_in_place(Call& node) {
  const std::optional<Tensor> cache = node.optional_input(kPastKey);
  return cache && node.is_kept(*cache) && cache->rank() == 4 && !cache->dim(2).is_constant();
}

/// A run writes S tokens of each entry of the batch into the cache, and each attends to the keys up to its
/// own. After it, the entry has `length` tokens, so any further ones among the S are padding.
///
/// The cache has a fixed capacity if `total` fits it, and otherwise grows to `total`. One that *slides* has a
/// fixed capacity too, but holds only the latest tokens. It first grows by S rows, and then drops the oldest.
class GroupQuery {
 public:
  explicit GroupQuery(Call& node)
      : node_(node),
        builder_(node.builder()),
        given_(projections_of(node)),
        batch_(given_.queries.dim(0)),
        tokens_(given_.queries.dim(2)),
        total_(node.input_size(kTotalLength)),
        last_positions_(per_entry(kLastPositions)),
        is_causal_(node.flag("causal", true)),
        window_(node.integer("local_window_size", -1)),
        slides_(node.flag("sliding_window_cache") && !may_grow_in_place(node)) {
    if (node.optional_input(kNewTokens)) new_tokens_ = per_entry(kNewTokens);
    if (window_ != -1 && (window_ <= 0 || !is_causal_))
      refuse("local_window_size must be -1, or positive if the attention is causal, but is {}", window_);
    if (slides_ && (window_ < 0 || given_.keys.dim(2) == 0))
      refuse("sliding_window_cache needs a local_window_size, and new keys");
    node.choice<bool>("k_quant_type", {{"NONE", false}});
    node.choice<bool>("v_quant_type", {{"NONE", false}});
    if (node.integer("kv_cache_bit_width", 0) != 0) refuse("a quantised cache is not supported");
    builder_.require_at_most(tokens_, total_, "total_sequence_length is less than the number of new tokens");
  }

  Results convert() && {
    const Tensor past_keys = past(kPastKey);
    const Tensor past_values = past(kPastValue);
    place_tokens(past_keys.dim(2));
    const Tensor keys = updated(past_keys, with_rotation(given_.keys));
    const Tensor values = updated(past_values, given_.values);
    const Tensor queries = builder_.compute(given_.queries.shape(), with_rotation(given_.queries));

    const auto filled = [&](const Tensor& x) { return ops::slice(x, {{2, 0, starts_.greatest + tokens_}}); };
    const Tensor scores = score(queries, filled(keys));
    const Tensor weights = ops::attention_weights(scores, sinks());
    const Tensor mixed = ops::attend(weights, filled(values));
    builder_.set_order(mixed, {0, 2, 1, 3});  // a token's heads together, as the next product reads them
    std::vector results{ops::merge_heads(mixed), present(keys), present(values)};
    if (const int64_t shown = node_.integer("qk_output", 0); shown != 0) {
      if (slides_ || shown < 1 || shown > 2) refuse("qk_output = {} is not supported here", shown);
      results.push_back(for_all_positions(shown == 1 ? scores : weights));
    }
    return results;
  }

 private:
  Tensor per_entry(Operand i) {
    ops::require_indices(node_.input(i));
    return ops::reshape(node_.input(i), {batch_});
  }

  Expr length(const Expr& entry) const { return te::cast(DType::I64, last_positions_({entry})) + 1; }
  /// The position of an entry's first new token in its sequence.
  Expr start(const Expr& entry) const {
    return new_tokens_ ? length(entry) - te::cast(DType::I64, (*new_tokens_)({entry}))
                       : max(length(entry) - tokens_, 0);
  }
  /// How many tokens a sliding cache has dropped, of so many. It drops as many as it can at a time.
  Expr dropped(const Expr& count) const {
    if (!slides_) return 0;
    const Dim step = capacity_ - window_ + 1;
    return floor_div(max(count - capacity_, 0) + (step - 1), step) * step;
  }
  /// The row of the cache that the first new token takes.
  Expr first_row(const Expr& entry) const { return start(entry) - dropped(start(entry)); }

  Tensor past(Operand i) {
    const Shape shape = given_.keys.shape();
    if (!node_.optional_input(kPastKey) && !node_.optional_input(kPastValue))
      return builder_.constant(given_.keys.type(), ops::with_axis(shape, 2, 0), {});
    const Tensor cache = node_.input(i);
    ops::require_same_type(given_.keys, cache);
    ops::require_rank(cache, 4);
    if (i == kPastKey) node_.tie_cache_lengths(cache.dim(2), slides_ ? window_ : 0);
    ops::require_shape(cache, ops::with_axis(shape, 2, node_.input(kPastKey).dim(2)));
    return cache;
  }

  void place_tokens(const Dim& capacity) {
    capacity_ = capacity;
    if (slides_) {
      builder_.require_at_most(window_, capacity,
                               fmt::format("a sliding cache needs room for its window of {}", window_));
    }
    if (given_.keys.dim(2) == 0)
      builder_.require_at_most(total_, capacity,
                               "with no new keys, the cache must hold total_sequence_length");
    rows_ = slides_ ? capacity + tokens_ : greater(capacity, total_);
    const auto claim = [&](const Expr& entry) -> ops::Claim {
      const Expr added = length(entry) - start(entry);
      const Expr is_valid = length(entry) >= 1 && length(entry) <= total_ && first_row(entry) <= capacity &&
                            (new_tokens_ ? added >= 0 && added <= tokens_ : te::boolean(true));
      const Expr row = first_row(entry);
      // All the rows that the cache gains are written.
      return {row, select(Expr(rows_) > capacity, max(row, rows_ - tokens_), row), is_valid};
    };
    starts_ =
        ops::bound_starts(builder_, batch_, claim, tokens_, rows_,
                          "a length is outside the cache: each of seqlens_k must be at least 0 and below "
                          "total_sequence_length, and the past must hold all the tokens before the new ones");
  }

  Expr position_of(const Expr& entry, const Expr& token) {
    const std::optional<Tensor> given = node_.optional_input(kPositions);
    if (!given) return within_total(start(entry) + token);
    const auto at = [&](const te::Indices& place) { return te::cast(DType::I64, given.value()(place)); };
    // A first prompt counts on from the very first.
    const Expr is_first_prompt = new_tokens_ ? te::boolean(false) : te::equal(total_, tokens_);
    return te::checked(guard(is_first_prompt, at({0, 0}) + token, at({entry, token})),
                       node_.input(kCosines).dim(0));
  }

  /// Only padding, and rows that no query sees, can lie further.
  Expr within_total(const Expr& position) const {
    return new_tokens_ || slides_ ? min(position, total_ - 1) : position;
  }

  Builder::Element with_rotation(const Tensor& x) {
    const bool is_interleaved = node_.flag("rotary_interleaved");
    const std::optional<Tensor> positions = node_.optional_input(kPositions);
    if (!node_.flag("do_rotary")) {
      for (const Operand unused : {kCosines, kSines}) node_.optional_input(unused);
      return x;
    }
    const Tensor cosines = node_.input(kCosines);
    ops::require_rank(cosines, 2);
    if (positions) {
      ops::require_indices(*positions);
      ops::require_shape(*positions, {batch_, tokens_});
    }
    builder_.require_at_most(
        positions ? 1 : total_, cosines.dim(0),
        fmt::format("the sequence is longer than the rotary tables, {}", to_string(cosines.shape())));
    const auto row_of = [this](const Expr& entry, const Expr& token) {
      return te::Indices{position_of(entry, token)};
    };
    return ops::rotated(x, {cosines, node_.input(kSines), row_of, is_interleaved});
  }

  /// The rows after a shorter entry's tokens are cleared, as far as any query reads. It gives them no weight,
  /// but that would not hide a NaN.
  Tensor updated(const Tensor& cache, const Builder::Element& fresh) {
    if (given_.keys.dim(2) == 0) return cache;  // it is another layer's, and has the new tokens already
    return ops::update_cache(cache, 2, starts_, tokens_, rows_, [&](const te::Indices& at) {
      const Expr token = at[2] - (batch_ == 1 ? starts_.least : first_row(at[0]));
      const Expr newer =
          guard(token < tokens_, fresh(ops::with_axis(at, 2, token)), te::constant(cache.type(), 0));
      return cache.dim(2) == 0 ? newer : guard(token < 0, cache(at), newer);
    });
  }

  Tensor present(const Tensor& cache) {
    if (!slides_) return cache;
    return builder_.compute(ops::with_axis(cache.shape(), 2, capacity_), [&](const te::Indices& at) {
      const Expr position = at[2] + dropped(length(at[0]));
      return guard(position < length(at[0]), cache(ops::with_axis(at, 2, position - dropped(start(at[0])))),
                   te::constant(cache.type(), 0));
    });
  }

  /// Of a score, at [entry, head, query, key]. Each comparison is linear, so a sketch can skip what it hides.
  Expr is_hidden(const te::Indices& at) const {
    const Expr is_unfilled = at[3] >= length(at[0]) - dropped(start(at[0]));
    if (!is_causal_) return is_unfilled;
    const Expr own = at[2] + first_row(at[0]);
    const bool has_window = window_ > 0 && window_ < rows_.most();
    return is_unfilled || at[3] > own || (has_window ? at[3] <= own - window_ : te::boolean(false));
  }

  Tensor score(const Tensor& queries, const Tensor& keys) {
    const double scale = node_.real("scale", 0);
    const Tensor scores = ops::cap_scores(
        ops::attention_scores(queries, keys, scale != 0 ? std::optional(scale) : std::nullopt),
        node_.real("softcap", 0));
    const std::optional<Tensor> bias = node_.optional_input(kBias);
    if (bias) {
      ops::require_same_type(scores, *bias);
      ops::require_rank(*bias, 4);
      ops::require_broadcasts_to(*bias, ops::with_axis(scores.shape(), 3, total_));
    }
    return builder_.compute(scores.shape(), [&](const te::Indices& at) {
      Expr sum = scores(at);
      if (bias)
        sum = sum +
              ops::broadcast_load(*bias, ops::with_axis(at, 3, within_total(at[3] + dropped(start(at[0])))));
      return sum + select(is_hidden(at), ops::like(sum, -std::numeric_limits<double>::infinity()),
                          ops::like(sum, 0));
    });
  }

  std::optional<Tensor> sinks() {
    const bool is_smooth = node_.integer("smooth_softmax", -1) == 1;
    const std::optional<Tensor> given = node_.optional_input(kSinks);
    if (!given) return is_smooth ? std::optional(ops::scalar_like(given_.queries, 0)) : std::nullopt;
    ops::require_shape(*given, {given_.queries.dim(1)});
    return ops::unsqueeze(*given, {1, 2});
  }

  /// With a column for each of `total` positions, which is 0 where the key is hidden.
  Tensor for_all_positions(const Tensor& scores) {
    return builder_.compute(ops::with_axis(scores.shape(), 3, total_), [&](const te::Indices& at) {
      return guard(is_hidden(at), te::constant(scores.type(), 0), scores(at));
    });
  }

  Call& node_;
  Builder& builder_;
  Projections given_;
  Dim batch_;
  Dim tokens_;
  Dim total_;
  Tensor last_positions_;
  std::optional<Tensor> new_tokens_;
  bool is_causal_;
  int64_t window_;  // the keys that a query sees, its own included; negative for all
  bool slides_;
  Dim capacity_;  // of the past
  Dim rows_;      // of the cache with the new tokens
  ops::Starts starts_;
};

Results group_query_attention(Call& node) { return GroupQuery(node).convert(); }

constexpr auto kConverters = std::to_array<Converter>({
    {"GroupQueryAttention", group_query_attention, kMicrosoft},
});

}  // namespace

std::span<const Converter> group_query_converters() { return kConverters; }

}  // namespace sureshot::onnx
