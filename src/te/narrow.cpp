#include "te/narrow.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "te/visit.h"

namespace sureshot::te {
namespace {

bool is_small_integer(DType type) { return !is_float(type) && size_of(type) <= size_of(DType::I32); }

Interval range_of(DType type) { return {Scalar::lowest(type).integer, Scalar::highest(type).integer}; }

bool lies_within(Interval inner, Interval outer) { return inner.min >= outer.min && inner.max <= outer.max; }

/// Of a node before it wraps, from the ranges of its last two arguments.
std::optional<Interval> combine(Op op, Interval a, Interval b) {
  const bool are_unsigned = a.min >= 0 && b.min >= 0;
  switch (op) {
    case Op::Cast: return b;
    case Op::Add: return Interval{a.min + b.min, a.max + b.max};
    case Op::Sub: return Interval{a.min - b.max, a.max - b.min};
    case Op::Select:
    case Op::Guard: return Interval{std::min(a.min, b.min), std::max(a.max, b.max)};
    case Op::ShiftRight: return a.min >= 0 ? std::optional(Interval{0, a.max}) : std::nullopt;
    case Op::BitAnd: return b.min >= 0 ? std::optional(Interval{0, b.max}) : std::nullopt;
    case Op::BitXor:
      if (!are_unsigned) return std::nullopt;
      return Interval{0, (int64_t{1} << std::bit_width(static_cast<uint64_t>(a.max | b.max))) - 1};
    default: return std::nullopt;
  }
}

class Narrower {
 public:
  explicit Narrower(DType type) : type_(type) {}

  /// The low bits of the expression's value.
  Expr narrow(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_.emplace(expr, compute(expr)).first->second;
  }

 private:
  Expr compute(const Expr& expr) {
    if (expr.type() == type_) return expr;
    if (expr.op() == Op::Const) return Expr(expr.value().cast(type_));
    if (expr.op() == Op::Select || expr.op() == Op::Guard)
      return apply(expr.op(), {expr.arg(0), narrow(expr.arg(1)), narrow(expr.arg(2))});
    if (expr.op() == Op::Cast && expr.arg(0).type() == type_ && size_of(expr.type()) >= size_of(type_))
      return expr.arg(0);
    if (!is_small_integer(expr.type()) || size_of(expr.type()) < size_of(type_)) return cast(type_, expr);

    switch (expr.op()) {
      case Op::Cast: return is_float(expr.arg(0).type()) ? cast(type_, expr) : narrow(expr.arg(0));
      case Op::ShiftRight: {
        // It brings high bits down, so there must be none.
        const Interval held{0, (int64_t{1} << 8 * size_of(type_)) - 1};
        const Expr& count = expr.arg(1);
        if (!lies_within(te::range_of(expr.arg(0)), held) || count.op() == Op::Load) return cast(type_, expr);
        return apply(expr.op(), {narrow(expr.arg(0)), narrow_count(count)});
      }
      case Op::Add:
      case Op::Sub:
      case Op::BitAnd:
      case Op::BitXor: return apply(expr.op(), {narrow(expr.arg(0)), narrow(expr.arg(1))});
      default: return cast(type_, expr);
    }
  }

  /// A shift's count, which stays too large if it was.
  Expr narrow_count(const Expr& count) const {
    const Expr bits = cast(DType::U32, count);
    return cast(type_, min(bits, constant(DType::U32, 8.0 * static_cast<double>(size_of(type_)))));
  }

  DType type_;
  std::unordered_map<Expr, Expr> done_;
};

}  // namespace

Interval range_of(const Expr& integer) {
  std::unordered_map<Expr, Interval> ranges;
  visit(integer, [&](const Expr& node) {
    if (!is_small_integer(node.type())) return;
    Interval& range = ranges[node] = range_of(node.type());
    if (node.op() == Op::Const) range = {node.value().integer, node.value().integer};
    if (node.args().empty()) return;
    const auto a = ranges.find(node.arg(node.args().size() - std::min<size_t>(node.args().size(), 2)));
    const auto b = ranges.find(node.args().back());
    if (a == ranges.end() || b == ranges.end()) return;
    const std::optional<Interval> exact = combine(node.op(), a->second, b->second);
    if (exact && lies_within(*exact, range)) range = *exact;
  });
  return ranges.at(integer);
}

int64_t largest_product(const Expr& a, const Expr& b) {
  const auto reach = [](Interval range) {
    return std::min<int64_t>(std::max(-range.min, range.max), INT32_MAX);
  };
  return reach(range_of(a)) * reach(range_of(b));
}

bool fits(const Expr& expr, DType type) {
  if (expr.type() == type) return true;
  if (is_small_integer(expr.type()))
    return is_small_integer(type) && lies_within(range_of(expr), range_of(type));
  if (!is_float(expr.type()) || !is_float(type)) return false;
  if (expr.op() == Op::Const) return expr.value().cast(type).real == expr.value().real;
  if (expr.op() == Op::Guard) return fits(expr.arg(1), type) && fits(expr.arg(2), type);
  return expr.op() == Op::Cast && expr.arg(0).type() == type;
}

Expr narrowed(const Expr& expr, DType type) { return Narrower(type).narrow(expr); }

int64_t widest_in(const Expr& expr) {
  int64_t widest = 1;
  visit(expr, [&](const Expr& node) {
    const bool is_index = node.type() == DType::I64 && node.op() != Op::Load && node.op() != Op::Read;
    if (!is_index && node.varies()) widest = std::max(widest, size_of(node.type()));
  });
  return widest;
}

bool is_lookup(const Expr& load) {
  return (load.type() == DType::U8 || load.type() == DType::I8) &&
         without_cast(load.arg(0)).type() == DType::U8;
}

bool is_narrow(const Kernel& kernel) {
  bool found = kernel.precision != Precision::Fp32;
  for (const Stage& stage : kernel.program.stages) {
    visit(stage.body, [&](const Expr& node) {
      found = found || (node.type() != DType::Bool && size_of(node.type()) < size_of(DType::F32));
    });
  }
  return found;
}

}  // namespace sureshot::te
