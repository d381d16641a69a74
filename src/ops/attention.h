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
/// `cap * tanh(scores / cap)`, if the cap is positive.
Tensor cap_scores(const Tensor& scores, double cap);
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
///
/// A sink is the score of one more key, which takes its share and has no value. `sinks` broadcasts to a
/// column.
Tensor attention_weights(const Tensor& scores, const std::optional<Tensor>& sinks = {});
/// Weighs the values.
Tensor attend(const Tensor& weights, const Tensor& values);

}  // namespace sureshot::ops
