#include "ops/attention.h"

#include <cmath>
#include <limits>

#include "ops/arithmetic.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"
#include "te/attention.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Tensor mask(const Tensor& scores, double penalty, const Builder::Element& is_masked) {
  return scores.builder().compute(scores.shape(), [&](const te::Indices& at) {
    const Expr score = scores(at);
    return score + select(is_masked(at), like(score, penalty), like(score, 0));
  });
}

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads) {
  require_rank(x, 3);
  return transpose(split_axis(x, 2, heads), {0, 2, 1, 3});
}

Tensor merge_heads(const Tensor& x) {
  require_rank(x, 4);
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor share_heads(const Tensor& x, const Dim& heads) {
  require_rank(x, 4);
  const std::string reason =
      fmt::format("{} query heads cannot share the heads of {}", to_string(heads), to_string(x.shape()));
  const std::optional<Dim> group = exact_div(heads, x.dim(1));
  if (group && group->is_constant()) return repeat(x, 1, group->value(), heads);
  if (x.dim(1) != 1) x.builder().require_equal(x.dim(1), heads, reason);
  return x;
}

Tensor attention_scores(const Tensor& queries, const Tensor& keys, std::optional<double> factor) {
  require_float(queries);
  require_rank(queries, 4);
  const Tensor products = matmul(queries, transpose_matrices(share_heads(keys, queries.dim(1))));
  const Dim width = queries.dim(3);
  if (factor) return scale(products, *factor);
  if (width.is_constant()) return scale(products, 1 / std::sqrt(static_cast<double>(width.value())));
  return map(products,
             [&](const Expr& v) { return v / te::apply(te::Op::Sqrt, {te::cast(v.type(), width)}); });
}

Tensor cap_scores(const Tensor& scores, double cap) {
  return cap > 0 ? scale(tanh(scale(scores, 1 / cap)), cap) : scores;
}

Tensor mask_padding(const Tensor& scores, const Tensor& lengths, double penalty) {
  require_indices(lengths);
  require_shape(lengths, {scores.dim(0)});
  return mask(scores, penalty,
              [&](const te::Indices& at) { return at[3] >= te::cast(DType::I64, lengths({at[0]})); });
}

Tensor mask_distant(const Tensor& scores, const std::function<Expr(const Expr& batch)>& start,
                    const Reach& reach) {
  if (!reach.before && !reach.after) return scores;
  const int64_t farthest = scores.dim(2).most() + scores.dim(3).most();
  const auto exceeds = [&](const Expr& distance, std::optional<int64_t> bound) {
    return bound && *bound < farthest ? distance > *bound : te::boolean(false);
  };
  return mask(scores, -std::numeric_limits<double>::infinity(), [&](const te::Indices& at) {
    const Expr query = start(at[0]) + at[2];
    return exceeds(query - at[3], reach.before) || exceeds(at[3] - query, reach.after);
  });
}

// `te::match_attention` knows these expressions.
Tensor attention_weights(const Tensor& scores, const std::optional<Tensor>& sinks) {
  const double least = scores.type() == DType::F32 ? std::numeric_limits<float>::lowest()
                                                   : std::numeric_limits<double>::lowest();
  const Tensor peak =
      map_floats(reduce_max(scores, {3}), [&](const Expr& v) { return max(v, like(v, least)); });
  const Tensor powers = exp(subtract(scores, peak));
  const Tensor mass = reduce_sum(powers, {3});
  return multiply(
      powers, map(sinks ? add(mass, exp(subtract(*sinks, peak))) : mass, te::Attention::reciprocal_or_zero));
}

Tensor attend(const Tensor& weights, const Tensor& values) {
  return matmul(weights, share_heads(values, weights.dim(1)));
}

}  // namespace sureshot::ops
