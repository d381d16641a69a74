#include "te/simplify.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/arithmetic.h"
#include "support/progress.h"
#include "te/interpreter.h"
#include "te/linear.h"
#include "te/node_map.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

/// `x = quotient * divisor + remainder`, term by term. The remainder is not always below the divisor.
struct Division {
  Linear quotient;
  Linear remainder;
};

Division divide_terms(const Linear& x, int64_t divisor) {
  Division parts{{{}, sureshot::floor_div(x.constant, divisor)}, {{}, floor_mod(x.constant, divisor)}};
  for (const auto& [atom, coefficient] : x.terms) {
    if (coefficient % divisor == 0) {
      parts.quotient.add(atom, coefficient / divisor);
    } else {
      parts.remainder.add(atom, coefficient);
    }
  }
  return parts;
}

/// The constant divisor of an `op` node, or zero.
int64_t divisor_of(const Expr& node, Op op) {
  return node.op() == op ? std::max<int64_t>(node.arg(1).as_integer().value_or(0), 0) : 0;
}

bool is_sum(const Expr& node) {
  return node.type() == DType::I64 && (node.op() == Op::Add || node.op() == Op::Sub);
}

class Simplifier {
 public:
  explicit Simplifier(const Ranges& ranges) : ranges_(ranges) {}

  Expr run(const Expr& node) {
    if (node.args().empty()) return apply_rules(node);
    if (const Expr* found = done_.find(node)) return *found;
    const bool is_plain_sum = is_sum(node) && !node.has(Op::Mod);  // whose parts `recombine` leaves alone
    return done_.keep(node, apply_rules(is_plain_sum ? with_simple_terms(node) : with_simple_args(node)));
  }

 private:
  Expr with_simple_args(const Expr& node) {
    return map_args(node, [&](const Expr& arg) { return run(arg); });
  }

  /// A sum is put in order once, not for each of its partial sums.
  Expr with_simple_terms(const Expr& sum) {
    if (const Expr* found = partial_sums_.find(sum)) return *found;
    const auto change = [&](const Expr& arg) { return is_sum(arg) ? with_simple_terms(arg) : run(arg); };
    return partial_sums_.keep(sum, map_args(sum, change));
  }

  /// Each rule takes a node whose arguments are simple already.
  Expr apply_rules(const Expr& node) const {
    if (node.op() < Op::Cast && node.op() != Op::Var) return node;
    if (node.op() == Op::Symbol || is_procedural(node.op())) return node;
    if (node.op() == Op::Var) {
      const auto range = bounds(node);
      return range && range->min == range->max ? Expr(range->min) : node;
    }
    if (node.op() == Op::Checked) return is_below(node.arg(0), node.arg(1)) ? node.arg(0) : node;
    if (std::ranges::all_of(node.args(), [](const Expr& arg) { return arg.op() == Op::Const; })) {
      std::vector<Scalar> values;
      for (const Expr& arg : node.args()) values.push_back(arg.value());
      return Expr(evaluate(node.op(), node.type(), values));
    }
    if (node.op() == Op::Select || node.op() == Op::Guard) {
      const auto condition = node.arg(0).as_integer();
      return condition ? node.arg(*condition != 0 ? 1 : 2) : node;
    }
    if (node.op() == Op::Reinterpret && node.arg(0).op() == Op::Reinterpret)
      return reinterpret(node.type(), node.arg(0).arg(0));
    if (node.op() == Op::And || node.op() == Op::Or) return simplify_logic(node);
    if (node.arg(0).type() == DType::I64) return simplify_index(node);
    const bool scales = node.op() == Op::Mul || node.op() == Op::Div;
    return scales && node.arg(1) == constant(node.type(), 1) ? node.arg(0) : node;
  }

  std::optional<Interval> bounds(const Expr& index) const { return bounds_of(index, ranges_); }

  bool is_below(const Expr& index, const Expr& extent) const {
    const auto range = bounds(index);
    return range && range->min >= 0 && compare(index < extent) == boolean(true);
  }

  static Expr simplify_logic(const Expr& node) {
    const Expr neutral = boolean(node.op() == Op::And);
    for (const int side : {0, 1}) {
      if (node.arg(side).op() == Op::Const)
        return node.arg(side) == neutral ? node.arg(1 - side) : node.arg(side);
    }
    return node.arg(0) == node.arg(1) ? node.arg(0) : node;
  }

  Expr simplify_index(const Expr& node) const {
    switch (node.op()) {
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Neg: return recombine(linearize(node)).to_expr();
      case Op::FloorDiv:
      case Op::Mod: {
        const int64_t divisor = divisor_of(node, node.op());
        if (!bounds(node)) return node;
        if (const auto formula = node.op() == Op::FloorDiv ? as_dim(node) : std::nullopt)
          return linearize(*formula).to_expr();
        if (divisor == 0) return node.arg(1).varies() ? node : divide_by_formula(node);
        const Division parts = divide(linearize(node.arg(0)), divisor);
        return recombine(node.op() == Op::Mod ? parts.remainder : parts.quotient).to_expr();
      }
      case Op::Min:
      case Op::Max:
      case Op::Less:
      case Op::LessEqual:
      case Op::Equal: return compare(node);
      default: return node;
    }
  }

  Expr compare(const Expr& node) const {
    const Expr& a = node.arg(0);
    const Expr& b = node.arg(1);
    if (!bounds(a) || !bounds(b)) return node;
    const auto gap = symbolic_bounds_of(linearize(a - b).to_expr(), ranges_);
    if (!gap) return node;
    switch (node.op()) {
      case Op::Min: return gap->max <= 0 ? a : gap->min >= 0 ? b : node;
      case Op::Max: return gap->min >= 0 ? a : gap->max <= 0 ? b : node;
      case Op::Less: return gap->max < 0 || gap->min >= 0 ? boolean(gap->max < 0) : node;
      case Op::LessEqual: return gap->max <= 0 || gap->min > 0 ? boolean(gap->max <= 0) : node;
      default:
        return gap->min > 0 || gap->max < 0 || gap->min == gap->max ? boolean(*gap == Interval{}) : node;
    }
  }

  /// `(i * seq + j) // seq` is `i` for `0 <= j < seq`. Each factor that varies is divided apart.
  Expr divide_by_formula(const Expr& node) const {
    const std::optional<Dim> divisor = as_dim(node.arg(1));
    const Linear sum = linearize(node.arg(0));
    std::map<Fingerprint, std::pair<Expr, Expr>> scales{{Expr(1).fingerprint(), {1, sum.constant}}};
    for (const auto& [atom, coefficient] : sum.terms) {
      const auto [scale, varying] = split_product(atom);
      Expr& all = scales.try_emplace(varying.fingerprint(), varying, 0).first->second.second;
      all = all + scale * coefficient;
    }
    Expr quotient = 0;
    for (const auto& [varying, scale] : std::views::values(scales)) {
      const std::optional<Dim> formula = divisor ? as_dim(scale) : std::nullopt;
      if (formula) quotient = quotient + varying * exact_div(*formula, *divisor).value_or(0);
    }
    const Expr rest = linearize(node.arg(0) - quotient * node.arg(1)).to_expr();
    if (compare(Expr(0) <= rest) != boolean(true) || compare(rest < node.arg(1)) != boolean(true))
      return node;
    return node.op() == Op::Mod ? rest : linearize(quotient).to_expr();
  }

  /// The term-by-term division, if its remainder provably stays between two multiples of the divisor.
  std::optional<Division> divide_exactly(const Linear& x, int64_t divisor) const {
    Division parts = divide_terms(x, divisor);
    const auto range = bounds(parts.remainder.to_expr());
    if (!range) return std::nullopt;
    const int64_t carry = sureshot::floor_div(range->min, divisor);
    if (carry != sureshot::floor_div(range->max, divisor)) return std::nullopt;
    parts.quotient.constant += carry;
    parts.remainder.constant -= carry * divisor;
    return parts;
  }

  /// The true quotient and remainder of a bounded index.
  Division divide(const Linear& x, int64_t divisor) const {
    if (auto parts = divide_exactly(x, divisor)) return *parts;
    auto [quotient, rest] = divide_terms(x, divisor);

    // Dividing by a factor first may drop the small terms: (8i + j) // 16 is i // 2 for j < 8.
    for (const Linear::Term& term : rest.terms) {
      const int64_t factor = std::gcd(term.coefficient, divisor);
      auto first = factor > 1 ? divide_exactly(rest, factor) : std::nullopt;
      if (!first) continue;
      const Division second = divide(first->quotient, divisor / factor);
      quotient.add(second.quotient);
      first->remainder.add(second.remainder, factor);
      return {quotient, first->remainder};
    }

    const Expr y = rest.to_expr();
    const int64_t inner = divisor_of(y, Op::FloorDiv);
    const bool nested = inner > 0 && inner < INT32_MAX && divisor < INT32_MAX;
    quotient.add(nested ? floor_div(y.arg(0), inner * divisor) : floor_div(y, divisor), 1);
    const bool absorbed =
        y.op() == Op::Mod && divisor_of(y, Op::Mod) > 0 && divisor_of(y, Op::Mod) % divisor == 0;
    return {quotient, linearize(mod(absorbed ? y.arg(0) : y, divisor))};
  }

  /// Undoes a division: `x // d * d + x % d` is `x`, and `x // d % e * d + x % d` is `x % (d * e)`.
  Linear recombine(Linear sum) const {
    for (const auto& [atom, coefficient] : sum.terms) {
      const int64_t divisor = divisor_of(atom, Op::Mod);
      if (divisor == 0 || !bounds(atom * coefficient * divisor)) continue;
      const Expr& x = atom.arg(0);
      const Expr quotient = divide(linearize(x), divisor).quotient.to_expr();
      for (const auto& [other, multiple] : sum.terms) {
        if (multiple != coefficient * divisor) continue;
        const bool wraps =
            divisor_of(other, Op::Mod) > 0 && other.arg(0) == quotient && bounds(other * divisor);
        if (other != quotient && !wraps) continue;
        const Linear whole =
            wraps ? divide(linearize(x), divisor * divisor_of(other, Op::Mod)).remainder : linearize(x);
        Linear result = sum;
        result.add(atom, -coefficient);
        result.add(other, -multiple);
        result.add(whole, coefficient);
        return result.terms.size() < sum.terms.size() || !wraps ? recombine(result) : result;
      }
    }
    return sum;
  }

  const Ranges& ranges_;
  NodeMap<Expr> done_;
  NodeMap<Expr> partial_sums_;
};

}  // namespace

Expr simplify(const Expr& expr, const Ranges& ranges) { return Simplifier(ranges).run(expr); }

Program simplify(Program program) {
  checkpoint();
  const Ranges ranges = ranges_of(program.extents);
  for (Stage& stage : program.stages) stage.body = simplify(stage.body, ranges);
  return program;
}

}  // namespace sureshot::te
