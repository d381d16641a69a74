#include "te/visible_keys.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "te/linear.h"
#include "te/penalty.h"
#include "te/simplify.h"

namespace sureshot::te {
namespace {

bool compares_indices(const Expr& node) {
  return (node.op() == Op::Less || node.op() == Op::LessEqual) && node.arg(0).type() == DType::I64;
}

int64_t least_gap(const Expr& comparison) { return comparison.op() == Op::Less ? 1 : 0; }

/// Whether a part of the score can be computed by itself, before the score is.
bool stands_alone(const Expr& part, const Expr& score) {
  if (!find_all(part, Op::Read).empty()) return false;
  const bool is_harmless = find_all(part, Op::Load).empty() && find_all(part, Op::Checked).empty();
  return is_harmless || !is_guarded(score, part);
}

/// The score where an index is negative, without the comparisons which that decides.
Expr where_negative(const Expr& score, const Expr& index, const Ranges& ranges) {
  const auto is_at_most_zero = [&](const Expr& x) {
    const std::optional<Interval> range = symbolic_bounds_of(linearize(x).to_expr(), ranges);
    return range && range->max <= 0;
  };
  const auto decide = [&](const Expr& node) {
    if (!compares_indices(node)) return node;
    const Expr margin = node.arg(1) - node.arg(0) - least_gap(node);
    if (is_at_most_zero(margin - index)) return boolean(false);
    return is_at_most_zero(Expr(-1) - margin - index) ? boolean(true) : node;
  };
  return simplify(rewrite(score, decide), ranges);
}

}  // namespace

PositionMask::PositionMask(const Attention& form, bool takes_finite)
    : query_(form.query),
      key_(form.key),
      keys_(form.extents[form.key]),
      extents_(form.extents),
      clear_score_(form.score) {
  visit(form.score, [&](const Expr& node) {
    if (!compares_indices(node) || !stands_alone(node, form.score)) return;
    if (std::abs(stride_along(node.arg(1) - node.arg(0), key_).value_or(0)) != 1) return;
    add_if_hiding({node.arg(0), node.arg(1), least_gap(node)}, form.score, takes_finite);
    add_if_hiding({node.arg(1), node.arg(0), 1 - least_gap(node)}, form.score, takes_finite);
  });
  for (const Edge& edge : edges_)
    clear_score_ = where_negative(clear_score_, Expr(-1) - edge.margin(), ranges_of(extents_));
  if (hides_keys()) clear_score_ = without_zero_terms(clear_score_);
}

/// Exporters lift the mask from a query that it leaves no key, so an edge may have a condition.
void PositionMask::add_if_hiding(Edge edge, const Expr& score, bool takes_finite) {
  const Ranges ranges = ranges_of(extents_);
  const Expr beyond = where_negative(score, edge.margin(), ranges);
  std::optional<double> penalty = penalty_of(beyond);
  visit(beyond, [&](const Expr& flag) {
    if (penalty || flag.type() != DType::Bool || depends_on(flag, key_)) return;
    if (!stands_alone(flag, beyond) || !stands_alone(flag, score)) return;
    for (const bool holds : {false, true}) {
      if (penalty) return;
      const auto decide = [&](const Expr& node) { return node == flag ? boolean(holds) : node; };
      penalty = penalty_of(simplify(rewrite(beyond, decide), ranges));
      edge.applies = holds ? flag : !flag;
    }
  });
  if (!penalty || (std::isfinite(*penalty) && !takes_finite)) return;
  if (std::isfinite(*penalty)) mildest_ = std::max(mildest_.value_or(*penalty), *penalty);
  edges_.push_back(std::move(edge));
}

bool PositionMask::is_straight(const Edge& edge) const {
  return stride_along(edge.margin(), query_) && !depends_on(edge.applies, query_);
}

bool PositionMask::is_straight() const {
  return std::ranges::all_of(edges_, [&](const Edge& edge) { return is_straight(edge); });
}

std::optional<Expr> PositionMask::doubtful_peak() const {
  if (!mildest_) return std::nullopt;
  return constant(DType::F32, std::max<double>(*mildest_, std::numeric_limits<float>::lowest()) / 2);
}

bool PositionMask::is_formula(const Expr& index) const {
  return bounds_of(index, ranges_of(extents_)) && find_all(index, Op::Load).empty();
}

/// Data may be any number, such as the greatest for "no limit", and must not overflow here.
Expr PositionMask::tame_margin(const Edge& edge) const {
  constexpr int64_t kFar = int64_t{1} << 60;
  const auto tamed = [&](const Expr& side) { return is_formula(side) ? side : clamp(side, -kFar, kFar); };
  return tamed(edge.high) - tamed(edge.low) - edge.gap;
}

KeyRange PositionMask::range_of(const Substitution& batch, const Expr& first, const Expr& last,
                                bool is_widest) const {
  KeyRange range{0, keys_};
  bool has_data = false;
  for (const Edge& edge : edges_) {
    if (first != last && !is_straight(edge)) {
      if (!is_widest) return {0, 0};
      continue;
    }
    const bool rises = stride_along(edge.margin(), query_).value_or(0) >= 0;
    Substitution at = batch;
    at.insert({{key_, 0}, {query_, rises == is_widest ? last : first}});
    Expr margin = substitute(tame_margin(edge), at);
    if (is_widest && edge.applies != boolean(true))
      margin = select(substitute(edge.applies, at), margin, keys_);
    has_data = has_data || !is_formula(edge.margin()) || edge.applies != boolean(true);
    if (stride_along(edge.margin(), key_) == -1) {
      range.end = min(range.end, max(margin + 1, 0));
    } else {
      range.begin = max(range.begin, min(Expr(0) - margin, keys_));
    }
  }
  if (!has_data) return range;
  // Without keys, there may be no data to load.
  const auto bounded = [&](const Expr& position) {
    return clamp(guard(Expr(0) < keys_, position, 0), 0, keys_);
  };
  return {bounded(range.begin), bounded(range.end)};
}

KeyRange PositionMask::visible(const Substitution& batch, const Expr& first, const Expr& last) const {
  return range_of(batch, first, last, /*is_widest=*/true);
}

KeyRange PositionMask::clear(const Substitution& batch, const Expr& first, const Expr& last) const {
  return range_of(batch, first, last, /*is_widest=*/false);
}

KeyRange visible_keys(const Attention& form, const Substitution& batch, const Expr& first, const Expr& last) {
  return PositionMask(form, /*takes_finite=*/false).visible(batch, first, last);
}

}  // namespace sureshot::te
