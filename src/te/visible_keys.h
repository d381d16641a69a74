#pragma once

#include <optional>
#include <vector>

#include "te/attention.h"

namespace sureshot::te {

/// The keys from `begin` up to `end`. Both lie within the axis. Where they follow from data, each is a
/// `clamp`, and has bounds only once `Writer::let` has named it.
struct KeyRange {
  Expr begin;
  Expr end;
};

/// What an attention's score says of positions: the comparisons of a causal mask, a sliding window or a
/// length, beyond which a key is hidden.
///
///     s + select(key <= query && !padded[key], 0, lowest)  ->  visible from 0 up to query + 1
///
/// A hidden key weighs exactly 0, so a sketch may leave it out. That takes for granted that its value is
/// finite, and its score before the mask too, which must stay below a quarter of the mask's magnitude.
class PositionMask {
 public:
  /// Without `takes_finite`, only -inf hides a key.
  PositionMask(const Attention& form, bool takes_finite);

  bool hides_keys() const { return !edges_.empty(); }
  /// Whether the first and the last of some queries tell for all between them.
  bool is_straight() const;
  /// Set if the mask is finite. A query whose peak over its visible keys is no higher may have those masked
  /// too, as padding has. Then the hidden ones weigh as much, so all keys must be taken.
  std::optional<Expr> doubtful_peak() const;

  /// The keys that some query from `first` to `last` may see. `batch` gives the batch axes.
  KeyRange visible(const Substitution& batch, const Expr& first, const Expr& last) const;
  /// Those that no comparison hides from any of them, so that `clear_score` serves for the score.
  KeyRange clear(const Substitution& batch, const Expr& first, const Expr& last) const;
  const Expr& clear_score() const { return clear_score_; }

 private:
  /// Where `applies`, a key is hidden unless `low + gap <= high`.
  struct Edge {
    Expr low;
    Expr high;
    int64_t gap = 0;
    Expr applies = boolean(true);  // it does not depend on the key

    Expr margin() const { return high - low - gap; }
  };

  void add_if_hiding(Edge edge, const Expr& score, bool takes_finite);
  bool is_straight(const Edge& edge) const;
  bool is_formula(const Expr& index) const;
  Expr tame_margin(const Edge& edge) const;
  KeyRange range_of(const Substitution& batch, const Expr& first, const Expr& last, bool is_widest) const;

  int query_;
  int key_;
  Dim keys_;
  Shape extents_;
  std::vector<Edge> edges_;
  std::optional<double> mildest_;  // of the finite penalties
  Expr clear_score_;
};

/// Those outside which each query from `first` to `last` has the score -inf.
KeyRange visible_keys(const Attention& form, const Substitution& batch, const Expr& first, const Expr& last);

}  // namespace sureshot::te
