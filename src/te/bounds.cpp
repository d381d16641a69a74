#include "te/bounds.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "support/arithmetic.h"
#include "support/limits.h"
#include "te/linear.h"
#include "te/node_map.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

using Bounds = std::optional<Interval>;

/// Bounds stay far enough from 2^63 that the simplifier may add and subtract bounded indices freely.
constexpr __int128 kLimit = __int128{1} << 56;

/// With open sizes, an index's bounds may be of any width, but its values are still those of memory.
Bounds spanning(std::initializer_list<__int128> values, bool is_open = false) {
  auto [least, most] = std::minmax(values);
  if (is_open && least < Dim::kBeyondMemory && most > -Dim::kBeyondMemory)
    std::tie(least, most) = std::pair(std::max(least, -kLimit), std::min(most, kLimit));
  if (least < -kLimit || most > kLimit) return std::nullopt;
  return Interval{static_cast<int64_t>(least), static_cast<int64_t>(most)};
}

Bounds combine(Op op, Interval a, Interval b, bool is_open = false) {
  const __int128 low = a.min;
  const __int128 high = a.max;
  switch (op) {
    case Op::Add: return spanning({low + b.min, high + b.max}, is_open);
    case Op::Sub: return spanning({low - b.max, high - b.min}, is_open);
    case Op::Mul: return spanning({low * b.min, low * b.max, high * b.min, high * b.max}, is_open);
    case Op::Min: return Interval{std::min(a.min, b.min), std::min(a.max, b.max)};
    case Op::Max: return Interval{std::max(a.min, b.min), std::max(a.max, b.max)};
    case Op::Select:
    case Op::Guard: return Interval{std::min(a.min, b.min), std::max(a.max, b.max)};
    case Op::FloorDiv:
      if (b.min == 0 && b.max > 0) return Interval{std::min<int64_t>(a.min, 0), std::max<int64_t>(a.max, 0)};
      if (b.min <= 0) return std::nullopt;
      if (a.max > kLimit / 2 || a.min < -kLimit / 2)  // it may have been cut short
        return Interval{std::min<int64_t>(a.min, 0), std::max<int64_t>(a.max, 0)};
      return spanning({sureshot::floor_div(a.min, b.min), sureshot::floor_div(a.min, b.max),
                       sureshot::floor_div(a.max, b.min), sureshot::floor_div(a.max, b.max)});
    case Op::Mod:
      if (b.min < 0 || b.max == 0) return std::nullopt;
      return Interval{0, a.min >= 0 ? std::min(a.max, b.max - 1) : b.max - 1};
    case Op::BitXor:
      if (a.min < 0 || b.min < 0) return std::nullopt;
      return Interval{
          0, a.max | static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(a.max, b.max) + 1) - 1) | b.max};
    default: return std::nullopt;
  }
}

/// The terms of a size such as `(h - 2) * (w - 2)`, taken one by one, may seem to add up to less than 0.
Bounds divide_by_formula(const Expr& division, Interval a, Interval b) {
  if (const std::optional<Dim> divisor = as_dim(division.arg(1))) b = divisor->range();
  if (b.min >= 0 && b.max > 0) return combine(division.op(), a, b);
  const int64_t reach = division.op() == Op::Mod ? std::max(-b.min, b.max) : std::max(-a.min, a.max);
  return spanning({-reach, reach});
}

bool has_open_symbol(const Expr& index) {
  if (index.op() == Op::Symbol) return index.atom()->is_open;
  return index.has_symbols() && std::ranges::any_of(index.args(), has_open_symbol);
}

/// Whether an index has an open symbol, or lies in loops over such sizes.
bool has_open_size(const Expr& index, const Ranges& ranges) {
  return std::ranges::any_of(std::views::values(ranges.ends), has_open_symbol) || has_open_symbol(index);
}

Bounds bounds_once(const Expr& index, const Ranges& ranges, NodeMap<Bounds>& done) {
  if (index.type() != DType::I64 || index.op() == Op::Load || index.op() == Op::Read ||
      is_procedural(index.op()))
    return std::nullopt;
  if (const auto value = index.as_integer()) return spanning({*value});
  if (index.op() == Op::Symbol) return spanning({index.atom()->range.min, index.atom()->range.max});
  if (index.op() == Op::Var) {
    const auto found = ranges.find(index.id());
    return found == ranges.end() ? Bounds() : found->second;
  }
  if (index.op() == Op::Cast && index.arg(0).type() == DType::U8) return Interval{0, UINT8_MAX};
  if (index.args().size() < 2) return std::nullopt;
  if (const Bounds* found = done.find(index)) return *found;

  const Bounds b = bounds_once(index.args().back(), ranges, done);
  if (b && index.op() == Op::Checked) return Interval{0, std::max<int64_t>(b->max - 1, 0)};
  const Bounds a = bounds_once(index.arg(index.args().size() - 2), ranges, done);
  if (a && b && b->min < 0 && (index.op() == Op::FloorDiv || index.op() == Op::Mod) &&
      index.arg(1).has_symbols())
    return done.keep(index, divide_by_formula(index, *a, *b));
  if (!a || !b) return done.keep(index, std::nullopt);
  const Bounds exact = combine(index.op(), *a, *b);
  // No stride is that large, but the multiplier of a hash is, and its product wraps.
  const auto is_huge = [](Interval x) { return x.min >= limits::kBytes || x.max <= -limits::kBytes; };
  if (exact || is_huge(*a) || is_huge(*b)) return done.keep(index, exact);
  return done.keep(index, combine(index.op(), *a, *b, has_open_size(index, ranges)));
}

std::optional<Expr> extreme_of(const Expr& index, bool greatest, const Ranges& ranges);

/// Of a factor that varies, and has these bounds.
Expr greatest_of(const Expr& factor, Interval bounds, const Ranges& ranges) {
  if (factor.op() == Op::Var)
    return ranges.ends.contains(factor.id()) ? ranges.ends.at(factor.id()) - 1 : bounds.max;
  const std::optional<Dim> other = factor.args().size() == 2 ? as_dim(factor.arg(1)) : std::nullopt;
  if (!other) return bounds.max;
  if (factor.op() == Op::Mod && !other->is_constant()) return *other - 1;
  if (factor.op() == Op::Min && !other->is_constant()) return *other;
  if (factor.op() != Op::FloorDiv) return bounds.max;
  const std::optional<Expr> most = extreme_of(factor.arg(0), true, ranges);
  const std::optional<Dim> numerator = most ? as_dim(*most) : std::nullopt;
  if (numerator && other->is_constant()) return floor_div(*numerator, other->value());
  const std::optional<Dim> count = numerator ? exact_div(*numerator + 1, *other) : std::nullopt;
  return count ? Expr(*count - 1) : bounds.max;
}

/// A formula of symbols that an index does not pass.
std::optional<Expr> extreme_of(const Expr& index, bool greatest, const Ranges& ranges) {
  const Linear sum = linearize(index);
  Expr result = sum.constant;
  for (const auto& [atom, coefficient] : sum.terms) {
    const auto [scale, varying] = split_product(atom);
    const Bounds of_scale = bounds_of(scale, ranges);
    const Bounds of_varying = bounds_of(varying, ranges);
    if (!of_scale || !of_varying || (atom.varies() && of_scale->min < 0)) return std::nullopt;
    const bool rises = atom.varies() && (coefficient > 0) == greatest;
    result =
        result + scale * (rises ? greatest_of(varying, *of_varying, ranges) : of_varying->min) * coefficient;
  }
  return linearize(result).to_expr();
}

}  // namespace

Ranges ranges_of(const Shape& extents) {
  Ranges ranges;
  for (size_t i = 0; i < extents.size(); ++i) {
    ranges[static_cast<int>(i)] = {0, std::max<int64_t>(extents[i].most() - 1, 0)};
    if (!extents[i].is_constant()) ranges.ends[static_cast<int>(i)] = extents[i];
  }
  return ranges;
}

std::optional<Interval> bounds_of(const Expr& index, const Ranges& ranges) {
  NodeMap<Bounds> done;
  return bounds_once(index, ranges, done);
}

std::optional<Interval> symbolic_bounds_of(const Expr& index, const Ranges& ranges) {
  Bounds bounds = bounds_of(index, ranges);
  if (!bounds || !index.has_symbols()) return bounds;
  for (const bool greatest : {false, true}) {
    const std::optional<Expr> extreme = extreme_of(index, greatest, ranges);
    const Bounds known = extreme ? bounds_of(*extreme, ranges) : std::nullopt;
    if (known && greatest) bounds->max = std::min(bounds->max, known->max);
    if (known && !greatest) bounds->min = std::max(bounds->min, known->min);
  }
  return bounds;
}

}  // namespace sureshot::te
