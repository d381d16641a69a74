#pragma once

#include "graph/builder.h"

/// The parts of attention. Queries, keys and values are [B, heads, S, D], and scores [B, heads, queries,
/// keys].
namespace sureshot::ops {

/// [B, S, heads * D] becomes [B, heads, S, D], and the reverse.
Tensor split_heads(const Tensor& x, int64_t heads);
Tensor merge_heads(const Tensor& x);
/// Repeats each head for the group of neighbours that shares it, so that there are `heads`.
Tensor share_heads(const Tensor& x, const Dim& heads);

/// The product of each query with each key, times `factor`, or else over the square root of D.
Tensor attention_scores(const Tensor& queries, const Tensor& keys, std::optional<double> factor);
/// Adds `penalty` to the scores of the keys from `lengths[b]` on.
Tensor mask_padding(const Tensor& scores, const Tensor& lengths, double penalty);

/// How many keys a query sees on each side of its own position. Without a bound it sees all.
struct Reach {
  std::optional<int64_t> before;
  std::optional<int64_t> after;
};

/// Adds -inf to the scores of the keys out of reach. `start(b)` is the position of a batch's first query.
Tensor mask_distant(const Tensor& scores, const std::function<te::Expr(const te::Expr& batch)>& start,
                    const Reach& reach);

/// A softmax over the keys, but a row whose scores are all -inf has the weights 0. A NaN still fills its row.
Tensor attention_weights(const Tensor& scores);
/// Weighs the values.
Tensor attend(const Tensor& weights, const Tensor& values);

/// Turns pairs of each head's first elements by angles whose cosines and sines are [B, S, pairs]. A pair is
/// two neighbours if `interleaved`, and else one element from each half.
Tensor rotate_pairs(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved);

}  // namespace sureshot::ops
