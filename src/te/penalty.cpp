#include "te/penalty.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "te/visit.h"

namespace sureshot::te {
namespace {

/// A float from `low` to `high`, perhaps plus a term of data.
struct Span {
  double low = 0;
  double high = 0;
  bool has_data = false;

  bool is_zero() const { return low == 0 && high == 0 && !has_data; }
  bool is_positive_number() const { return low > 0 && low == high && std::isfinite(low) && !has_data; }
};

constexpr Span kData{.has_data = true};

Span spanning(std::initializer_list<double> values, bool has_data) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kData;
  return {std::min(values), std::max(values), has_data};
}

/// A factor scales the data too, so that is no penalty unless it was one before: `(x - 1) * 1e30` may be 0.
Span multiply(const Span& a, const Span& b) {
  const auto stays_apart = [](const Span& x, const Span& factor) {
    return !x.has_data || (x.high <= kMildestPenalty && factor.is_positive_number());
  };
  if (!stays_apart(a, b) || !stays_apart(b, a)) return kData;
  return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}, a.has_data || b.has_data);
}

Span combine(Op op, const Span& a, const Span& b) {
  const bool has_data = a.has_data || b.has_data;
  switch (op) {
    case Op::Add: return spanning({a.low + b.low, a.high + b.high}, has_data);
    case Op::Sub: return spanning({a.low - b.high, a.high - b.low}, has_data);
    case Op::Mul: return multiply(a, b);
    case Op::Div: return b.is_positive_number() ? multiply(a, {1 / b.low, 1 / b.low}) : kData;
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high), has_data};
    case Op::Select:
    case Op::Guard: return {std::min(a.low, b.low), std::max(a.high, b.high), has_data};
    default: return kData;
  }
}

class Spans {
 public:
  /// Of a float32.
  Span of(const Expr& x) {
    if (const auto found = done_.find(x); found != done_.end()) return found->second;
    const Span span = compute(x);
    return done_[x] = span;
  }

 private:
  Span compute(const Expr& x) {
    if (x.op() == Op::Const) return spanning({x.value().real}, false);
    if (x.op() == Op::Cast) return converted(x.arg(0));
    const bool has_two_floats = x.args().size() >= 2 && x.args().back().type() == DType::F32;
    return has_two_floats ? combine(x.op(), of(x.arg(x.args().size() - 2)), of(x.args().back())) : kData;
  }

  /// A model's cast to 16 bits and back passes through their bit patterns.
  Span converted(const Expr& source) {
    if (source.type() == DType::Bool) return {0, 1};
    Expr half = source;
    while (half.op() == Op::Reinterpret) half = Expr(half.arg(0));
    if (!is_half(half.type()) || half.type() != source.type() || half.op() != Op::Cast) return kData;
    const Span exact = of(half.arg(0));
    const auto rounded = [&](double value) { return Scalar::of_real(half.type(), value).real; };
    return exact.has_data ? exact : Span{rounded(exact.low), rounded(exact.high)};
  }

  std::unordered_map<Expr, Span> done_;
};

}  // namespace

std::optional<double> penalty_of(const Expr& score) {
  const double highest = Spans().of(score).high;
  return highest <= kMildestPenalty ? std::optional(highest) : std::nullopt;
}

Expr without_zero_terms(const Expr& score) {
  Spans spans;
  const Expr zero = constant(DType::F32, 0);
  return rewrite(score, [&](const Expr& node) {
    if (node.type() != DType::F32) return node;
    if (node.op() == Op::Add && (node.arg(0) == zero || node.arg(1) == zero))
      return node.arg(node.arg(0) == zero ? 1 : 0);
    return spans.of(node).is_zero() ? zero : node;
  });
}

}  // namespace sureshot::te
