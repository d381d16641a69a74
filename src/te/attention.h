#pragma once

#include "te/forms.h"

namespace sureshot::te {

/// Two sums of products with a softmax between them. The scores never need to exist together:
///
///     s[batch, query, key] = score(sum over depth of queries[batch, query] * keys[batch, key])
///     total[batch, query, column] = sum over key of softmax(s) * values[batch, key, column]
///
/// Sketches take the keys a block at a time. For each query they keep the `peak` of the scores so far, the
/// `mass` of exp(s - peak), and the `mix` of the values by those weights. When the peak rises, both shrink.
struct Attention {
  /// Where a peak starts. It is finite, so that keys masked with -inf weigh 0 even before the first that is
  /// not.
  static Expr least_peak();
  /// A NaN need not pass, as it reaches the mass by itself.
  static Expr higher(const Expr& peak, const Expr& score) { return select(peak < score, score, peak); }
  /// A row that is wholly masked has the mass 0.
  static Expr reciprocal_or_zero(const Expr& mass);
  /// How much of a weight, or of the factor by which the weights shrink, enters the mix.
  Expr mixed(const Expr& weight) const;
  /// What turns the last mix into the total. `at` gives the batch axes and the query.
  Expr normalizer(const Substitution& at, const Expr& peak, const Expr& mass) const;

  Expr score_at(const Substitution& at, const Expr& product) const;
  Expr finish(const Substitution& at, const Expr& total) const;

  Shape extents;  ///< the kernel's, then those of axes that stand in for none of its own, or for several
  std::vector<int> axes;  ///< of the result
  std::vector<int> batch;
  int query = 0;
  int key = 0;
  int depth = 0;
  int column = 0;

  Expr queries;
  Expr keys;  ///< a constant factor has moved to the queries
  Expr values;
  Expr score;                       ///< its only Read is the sum over the depth
  Expr epilogue;                    ///< its only Read is the total
  std::optional<Expr> sink;         ///< the mass of a key that has no value; its only Read is the peak
  bool drops_nan = false;           ///< a softmax that is NaN counts as 0, as in PyTorch's exports
  bool zeroes_masked_rows = false;  ///< scores that are all -inf weigh 0, as in ONNX's Attention
};

/// What matches still does when it is cropped, or its operands get other strides.
std::optional<Attention> match_attention(const Kernel& kernel);

}  // namespace sureshot::te
