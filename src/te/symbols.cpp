#include "te/symbols.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

/// A float that is exactly this; or, after a division, near enough that rounding it down or up is exact.
struct Ratio {
  Dim numerator;
  int64_t denominator = 1;

  bool is_exact() const { return std::has_single_bit(static_cast<uint64_t>(denominator)); }
};

std::optional<Ratio> ratio_of_constant(double value) {
  constexpr int64_t kFinest = 256;
  for (int64_t denominator = 1; denominator <= kFinest && std::abs(value) < INT32_MAX; denominator *= 2) {
    const double scaled = value * static_cast<double>(denominator);
    if (scaled == std::floor(scaled)) return Ratio{static_cast<int64_t>(scaled), denominator};
  }
  return std::nullopt;
}

std::optional<Ratio> combine_ratios(Op op, const Ratio& a, const Ratio& b) {
  if (op == Op::Floor) return Ratio{floor_div(a.numerator, a.denominator)};
  if (op == Op::Ceil) return Ratio{ceil_div(a.numerator, a.denominator)};
  if (op == Op::Neg) return Ratio{0 - a.numerator, a.denominator};
  if (!a.is_exact() || !b.is_exact()) return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const int64_t both = a.denominator * b.denominator;
  switch (op) {
    case Op::Cast: return a;
    case Op::Add: return Ratio{left + right, both};
    case Op::Sub: return Ratio{left - right, both};
    case Op::Min: return Ratio{lesser(left, right), both};
    case Op::Max: return Ratio{greater(left, right), both};
    case Op::Mul: return Ratio{a.numerator * b.numerator, both};
    case Op::Div:
      return right.is_constant() && right.value() > 0 ? std::optional(Ratio{left, right.value()})
                                                      : std::nullopt;
    default: return std::nullopt;
  }
}

/// Rounds towards zero.
Dim truncated_div(const Dim& a, int64_t divisor) {
  if (divisor == 1 || never_exceeds(0, a)) return floor_div(a, divisor);
  return floor_div(greater(a, 0), divisor) - floor_div(greater(0 - a, 0), divisor);
}

std::optional<Dim> decided(bool always, bool never) {
  return always || never ? std::optional<Dim>(always ? 1 : 0) : std::nullopt;
}

/// A condition that is decided gives 0 or 1.
std::optional<Dim> combine(Op op, const Dim& a, const Dim& b) {
  const bool divides = b.is_constant() && b.value() > 0;
  switch (op) {
    case Op::Cast: return a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Neg: return 0 - a;
    case Op::Abs: return greater(a, 0 - a);
    case Op::And:
    case Op::Mul: return a * b;
    case Op::Min: return lesser(a, b);
    case Op::Or:
    case Op::Max: return greater(a, b);
    case Op::Div:
    case Op::FloorDiv:
      if (divides) return op == Op::FloorDiv ? floor_div(a, b.value()) : truncated_div(a, b.value());
      return never_exceeds(1, b) ? exact_div(a, b) : std::nullopt;
    case Op::Mod: return divides ? std::optional(a - floor_div(a, b.value()) * b) : std::nullopt;
    case Op::Not: return 1 - a;
    case Op::Less: return decided(never_exceeds(a + 1, b), never_exceeds(b, a));
    case Op::LessEqual: return decided(never_exceeds(a, b), never_exceeds(b + 1, a));
    case Op::Equal: return decided(a == b, never_exceeds(a + 1, b) || never_exceeds(b + 1, a));
    default: return std::nullopt;
  }
}

/// Whether only sizes of some hundred thousand take it past the integers that floats hold.
bool grows_slowly(const Dim& size) {
  constexpr int64_t kSteepest = 32;
  return std::ranges::all_of(size.terms(), [](const Dim::Term& term) {
    return term.factors.size() == 1 && term.coefficient >= -kSteepest && term.coefficient <= kSteepest;
  });
}

class FormulaReader {
 public:
  /// With a list, it may add to that what it takes for granted of open sizes.
  explicit FormulaReader(std::vector<Case>* assumed) : assumed_(assumed) {}

  std::optional<Dim> integer(const Expr& expr) const {
    if (expr.varies() || is_float(expr.type())) return std::nullopt;
    if (const auto value = expr.as_integer()) return *value;
    if (expr.op() == Op::Symbol) return Dim(expr.atom());
    if (expr.op() == Op::Select || expr.op() == Op::Guard) {
      const std::optional<Dim> holds = integer(expr.arg(0));
      return holds ? integer(expr.arg(*holds == 0 ? 2 : 1)) : std::nullopt;
    }
    std::optional<Dim> result = unbounded(expr);
    if (!result || expr.type() == DType::I64) return result;
    if (expr.type() == DType::Bool) return result == Dim(0) || result == Dim(1) ? result : std::nullopt;
    return expr.type() == DType::I32 && lies_in(*result, {INT32_MIN, INT32_MAX}, true) ? result
                                                                                       : std::nullopt;
  }

 private:
  /// An operation's result, if its type were wide enough.
  std::optional<Dim> unbounded(const Expr& expr) const {
    if (expr.op() == Op::Cast && is_float(expr.arg(0).type())) {
      const std::optional<Ratio> ratio = real(expr.arg(0));
      if (!ratio || expr.type() == DType::Bool) return std::nullopt;
      return truncated_div(ratio->numerator, ratio->denominator);
    }
    const std::optional<Dim> a = integer(expr.arg(0));
    const std::optional<Dim> b = expr.args().size() == 1 ? Dim() : integer(expr.arg(1));
    return a && b ? combine(expr.op(), *a, *b) : std::nullopt;
  }

  std::optional<Ratio> real(const Expr& expr) const {
    constexpr int64_t kExact = 1 << 23;
    std::optional<Ratio> ratio;
    if (!is_float(expr.type())) {
      if (const std::optional<Dim> whole = integer(expr)) ratio = Ratio{*whole};
    } else if (expr.op() == Op::Const) {
      ratio = ratio_of_constant(expr.value().real);
    } else {
      const std::optional<Ratio> a = real(expr.arg(0));
      const std::optional<Ratio> b = expr.args().size() == 1 ? Ratio() : real(expr.arg(1));
      if (a && b) ratio = combine_ratios(expr.op(), *a, *b);
    }
    const bool fits = ratio && ratio->denominator < kExact &&
                      lies_in(ratio->numerator, {1 - kExact, kExact - 1}, grows_slowly(ratio->numerator));
    return fits ? ratio : std::nullopt;
  }

  bool lies_in(const Dim& size, const Interval& bounds, bool may_assume) const {
    const auto holds = [&](int64_t value) { return value >= bounds.min && value <= bounds.max; };
    const auto [least, most] = size.range();
    if (holds(least) && holds(most)) return true;
    if (assumed_ == nullptr || !may_assume || !size.is_open() || !holds(size.typical())) return false;
    assumed_->push_back({size, bounds});
    return true;
  }

  std::vector<Case>* assumed_;
};

}  // namespace

std::optional<Dim> as_dim(const Expr& expr) { return FormulaReader(nullptr).integer(expr); }

std::optional<Dim> as_dim_assuming(const Expr& expr, std::vector<Case>& assumed) {
  return FormulaReader(&assumed).integer(expr);
}

Expr expand(const Dim::Atom& atom, const std::function<Expr(int index)>& symbol) {
  switch (atom.kind) {
    case Dim::Atom::Kind::Symbol: return symbol(static_cast<int>(atom.a.value()));
    case Dim::Atom::Kind::Quotient: return floor_div(Expr(atom.a), Expr(atom.b));
    case Dim::Atom::Kind::Min: return min(atom.a, atom.b);
    default: return max(atom.a, atom.b);
  }
}

bool is_fixed(const Program& program) {
  return sureshot::is_fixed(program.extents) &&
         std::ranges::none_of(program.stages, &Expr::has_symbols, &Stage::body);
}

bool is_fixed(const Kernel& kernel) {
  return symbols_in(kernel).empty() && std::ranges::all_of(kernel.inputs, [](const Operand& input) {
           return sureshot::is_fixed(input.shape);
         });
}

std::set<int> symbols_in(const Program& program) {
  std::set<int> indices;
  for (const Dim& extent : program.extents) indices.merge(sureshot::symbols_in(extent));
  for (const Stage& stage : program.stages) {
    if (!stage.body.has_symbols()) continue;
    for (const Expr& leaf : find_all(stage.body, Op::Symbol))
      indices.merge(sureshot::symbols_in(Dim(leaf.atom())));
  }
  return indices;
}

std::set<int> symbols_in(const Kernel& kernel) {
  std::set<int> indices = symbols_in(kernel.program);
  for (const Dim& stride : kernel.output.strides) indices.merge(sureshot::symbols_in(stride));
  return indices;
}

Shape fixed_at(Shape shape, std::span<const int64_t> symbols) {
  for (Dim& dim : shape) dim = dim.evaluate(symbols);
  return shape;
}

Program fixed_at(Program program, std::span<const int64_t> symbols) {
  if (is_fixed(program)) return program;
  program.extents = fixed_at(std::move(program.extents), symbols);
  for (Stage& stage : program.stages) {
    stage.body = rewrite(stage.body, [&](const Expr& node) {
      return node.op() == Op::Symbol ? Expr(Dim(node.atom()).evaluate(symbols)) : node;
    });
    stage.body = simplify(stage.body, {});
  }
  return program;
}

Kernel fixed_at(Kernel kernel, std::span<const int64_t> symbols) {
  const auto fix = [&](Operand& operand) {
    operand.shape = fixed_at(std::move(operand.shape), symbols);
    operand.strides = fixed_at(std::move(operand.strides), symbols);
  };
  std::ranges::for_each(kernel.inputs, fix);
  fix(kernel.output);
  kernel.program = fixed_at(std::move(kernel.program), symbols);
  kernel.usual.clear();
  return kernel;
}

}  // namespace sureshot::te
