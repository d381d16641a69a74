#include "frontend/conditions.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace sureshot::frontend {
namespace {

using Kind = Dim::Atom::Kind;

/// Doubles do not overflow, and are exact for the sizes of all tensors that memory can hold.
struct Bounds {
  double min = 0;
  double max = 0;
};

Bounds bounds_of(const Dim& formula, Bounds symbol);

Bounds bounds_of(const Dim::Atom& atom, Bounds symbol) {
  if (atom.kind == Kind::Symbol) return symbol;
  const Bounds a = bounds_of(atom.a, symbol);
  const Bounds b = bounds_of(atom.b, symbol);
  if (atom.kind == Kind::Quotient) return {std::floor(a.min / b.min), std::floor(a.max / b.min)};
  if (atom.kind == Kind::Min) return {std::min(a.min, b.min), std::min(a.max, b.max)};
  return {std::max(a.min, b.min), std::max(a.max, b.max)};
}

Bounds bounds_of(const Dim& formula, Bounds symbol) {
  Bounds sum{static_cast<double>(formula.constant()), static_cast<double>(formula.constant())};
  for (const Dim::Term& term : formula.terms()) {
    Bounds product{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const auto& atom : term.factors) {
      const auto [low, high] = bounds_of(*atom, symbol);
      const auto [least, most] =
          std::minmax({product.min * low, product.min * high, product.max * low, product.max * high});
      product = {least, most};
    }
    sum = {sum.min + product.min, sum.max + product.max};
  }
  return sum;
}

/// Exact for a single value.
bool may_hold(const Condition& condition, Interval values) {
  const Bounds gap =
      bounds_of(condition.gap, {static_cast<double>(values.min), static_cast<double>(values.max)});
  return gap.min <= 0 && (!condition.is_equality || gap.max >= 0);
}

/// The first or the last value that meets the conditions, by halving the range and passing over the parts in
/// which one cannot hold. If that takes too long, it gives the value that it has come to.
std::optional<int64_t> outermost(std::span<const Condition> conditions, Interval range, bool is_last) {
  constexpr int kMostParts = 20'000;
  std::vector<Interval> pending{range};
  for (int tried = 0; !pending.empty(); ++tried) {
    const Interval part = pending.back();
    pending.pop_back();
    const auto may_hold_here = [&](const Condition& condition) { return may_hold(condition, part); };
    if (!std::ranges::all_of(conditions, may_hold_here)) continue;
    if (part.min == part.max || tried > kMostParts) return is_last ? part.max : part.min;
    const int64_t middle = std::midpoint(part.min, part.max);
    const Interval low{part.min, middle};
    const Interval high{middle + 1, part.max};
    pending.insert(pending.end(), {is_last ? low : high, is_last ? high : low});
  }
  return std::nullopt;
}

constexpr int64_t kLongestPeriod = 4096;

/// A distance over which a formula always rises by the same. Nothing if it has none that is short.
std::optional<int64_t> period_of(const Dim& formula) {
  int64_t period = 1;
  for (const Dim::Term& term : formula.terms()) {
    const Dim::Atom& atom = *term.factors.front();
    if (term.factors.size() > 1 || atom.kind == Kind::Min || atom.kind == Kind::Max) return std::nullopt;
    if (atom.kind == Kind::Symbol) continue;
    const std::optional<int64_t> inner = period_of(atom.a);
    if (!inner || atom.b.value() > kLongestPeriod) return std::nullopt;
    period = std::lcm(period, *inner * atom.b.value());
    if (period > kLongestPeriod) return std::nullopt;
  }
  return period;
}

}  // namespace

bool Condition::holds_at(int64_t value) const { return may_hold(*this, {value, value}); }

std::optional<Interval> hull_of(std::span<const Condition> conditions, Interval range) {
  const std::optional<int64_t> first = outermost(conditions, range, false);
  const std::optional<int64_t> last = first ? outermost(conditions, {*first, range.max}, true) : std::nullopt;
  return first && last ? std::optional(Interval{*first, *last}) : std::nullopt;
}

int64_t longest_step(std::span<const Condition> conditions, int64_t first, int64_t step) {
  // Those that come round again after a period say all that they have to say within it.
  std::vector<const Condition*> periodic;
  int64_t period = step;
  for (const Condition& condition : conditions) {
    const std::optional<int64_t> own = condition.is_equality ? period_of(condition.gap) : std::nullopt;
    if (!own || std::lcm(period, *own) > kLongestPeriod || !condition.holds_at(first) ||
        !condition.holds_at(first + *own))
      continue;
    period = std::lcm(period, *own);
    periodic.push_back(&condition);
  }
  int64_t longest = period;
  for (int64_t distance = step; distance < period && longest > step; distance += step) {
    const auto holds = [&](const Condition* condition) { return condition->holds_at(first + distance); };
    if (std::ranges::all_of(periodic, holds)) longest = std::gcd(longest, distance);
  }
  return longest;
}

bool has_atom(const Dim& formula, Kind kind) {
  return std::ranges::any_of(formula.terms(), [&](const Dim::Term& term) {
    return std::ranges::any_of(term.factors, [&](const auto& atom) {
      return atom->kind == kind || has_atom(atom->a, kind) || has_atom(atom->b, kind);
    });
  });
}

}  // namespace sureshot::frontend
