#include "te/bounds.h"

#include <algorithm>
#include <unordered_map>

#include "support/arithmetic.h"

namespace sureshot::te {
namespace {

using Bounds = std::optional<Interval>;

/// Bounds stay far enough from 2^63 that the simplifier may add and subtract bounded indices freely.
Bounds spanning(std::initializer_list<__int128> values) {
  constexpr __int128 kLimit = __int128{1} << 56;
  const auto [least, most] = std::minmax(values);
  if (least < -kLimit || most > kLimit) return std::nullopt;
  return Interval{static_cast<int64_t>(least), static_cast<int64_t>(most)};
}

Bounds combine(Op op, Interval a, Interval b) {
  const __int128 low = a.min;
  const __int128 high = a.max;
  switch (op) {
    case Op::Add: return spanning({low + b.min, high + b.max});
    case Op::Sub: return spanning({low - b.max, high - b.min});
    case Op::Mul: return spanning({low * b.min, low * b.max, high * b.min, high * b.max});
    case Op::Min: return Interval{std::min(a.min, b.min), std::min(a.max, b.max)};
    case Op::Max: return Interval{std::max(a.min, b.min), std::max(a.max, b.max)};
    case Op::Select:
    case Op::Guard: return Interval{std::min(a.min, b.min), std::max(a.max, b.max)};
    case Op::FloorDiv:
      if (b.min <= 0) return std::nullopt;
      return spanning({sureshot::floor_div(a.min, b.min), sureshot::floor_div(a.min, b.max),
                       sureshot::floor_div(a.max, b.min), sureshot::floor_div(a.max, b.max)});
    case Op::Mod:
      if (b.min <= 0) return std::nullopt;
      return Interval{0, a.min >= 0 ? std::min(a.max, b.max - 1) : b.max - 1};
    default: return std::nullopt;
  }
}

Bounds bounds_once(const Expr& index, const Ranges& ranges, std::unordered_map<Expr, Bounds>& done) {
  if (index.type() != DType::I64 || index.op() == Op::Load || index.op() == Op::Read) return std::nullopt;
  if (const auto value = index.as_integer()) return spanning({*value});
  if (index.op() == Op::Var) {
    const auto found = ranges.find(index.id());
    return found == ranges.end() ? Bounds() : found->second;
  }
  if (index.args().size() < 2) return std::nullopt;
  if (const auto found = done.find(index); found != done.end()) return found->second;

  const Bounds b = bounds_once(index.args().back(), ranges, done);
  if (b && index.op() == Op::Checked) return Interval{0, std::max<int64_t>(b->max - 1, 0)};
  const Bounds a = bounds_once(index.arg(index.args().size() - 2), ranges, done);
  return done[index] = a && b ? combine(index.op(), *a, *b) : std::nullopt;
}

}  // namespace

Ranges ranges_of(const Shape& extents) {
  Ranges ranges;
  for (size_t i = 0; i < extents.size(); ++i) {
    ranges[static_cast<int>(i)] = {0, std::max<int64_t>(extents[i].range().max - 1, 0)};
  }
  return ranges;
}

std::optional<Interval> bounds_of(const Expr& index, const Ranges& ranges) {
  std::unordered_map<Expr, Bounds> done;
  return bounds_once(index, ranges, done);
}

}  // namespace sureshot::te
