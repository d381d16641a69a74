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

std::optional<Ratio> as_ratio(const Expr& expr);

std::optional<Ratio> ratio_of_constant(double value) {
  constexpr int64_t kFinest = 256;
  for (int64_t denominator = 1; denominator <= kFinest && std::abs(value) < INT32_MAX; denominator *= 2) {
    const double scaled = value * static_cast<double>(denominator);
    if (scaled == std::floor(scaled)) return Ratio{static_cast<int64_t>(scaled), denominator};
  }
  return std::nullopt;
}

std::optional<Ratio> ratio_of_operation(const Expr& expr) {
  const std::optional<Ratio> a = as_ratio(expr.arg(0));
  const std::optional<Ratio> b = expr.args().size() == 1 ? Ratio() : as_ratio(expr.arg(1));
  if (!a || !b) return std::nullopt;
  if (expr.op() == Op::Floor) return Ratio{floor_div(a->numerator, a->denominator)};
  if (expr.op() == Op::Ceil) return Ratio{ceil_div(a->numerator, a->denominator)};
  if (!a->is_exact() || !b->is_exact()) return std::nullopt;
  const Dim left = a->numerator * b->denominator;
  const Dim right = b->numerator * a->denominator;
  switch (expr.op()) {
    case Op::Cast: return a;
    case Op::Add: return Ratio{left + right, a->denominator * b->denominator};
    case Op::Sub: return Ratio{left - right, a->denominator * b->denominator};
    case Op::Mul: return Ratio{a->numerator * b->numerator, a->denominator * b->denominator};
    case Op::Div:
      return right.is_constant() && right.value() > 0 ? std::optional(Ratio{left, right.value()})
                                                      : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Ratio> as_ratio(const Expr& expr) {
  constexpr int64_t kExact = 1 << 23;
  std::optional<Ratio> ratio;
  if (!is_float(expr.type())) {
    if (const std::optional<Dim> whole = as_dim(expr)) ratio = Ratio{*whole};
  } else {
    ratio = expr.op() == Op::Const ? ratio_of_constant(expr.value().real) : ratio_of_operation(expr);
  }
  const bool fits = ratio && ratio->numerator.most() < kExact && ratio->numerator.range().min > -kExact &&
                    ratio->denominator < kExact;
  return fits ? ratio : std::nullopt;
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
      if (divides && (op == Op::FloorDiv || never_exceeds(0, a))) return floor_div(a, b.value());
      return never_exceeds(1, b) ? exact_div(a, b) : std::nullopt;
    case Op::Mod: return divides ? std::optional(a - floor_div(a, b.value()) * b) : std::nullopt;
    case Op::Not: return 1 - a;
    case Op::Less: return decided(never_exceeds(a + 1, b), never_exceeds(b, a));
    case Op::LessEqual: return decided(never_exceeds(a, b), never_exceeds(b + 1, a));
    case Op::Equal: return decided(a == b, never_exceeds(a + 1, b) || never_exceeds(b + 1, a));
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Dim> as_dim(const Expr& expr) {
  if (expr.varies() || is_float(expr.type())) return std::nullopt;
  if (const auto value = expr.as_integer()) return *value;
  if (expr.op() == Op::Symbol) return Dim(expr.atom());
  if (expr.op() == Op::Select || expr.op() == Op::Guard) {
    const std::optional<Dim> holds = as_dim(expr.arg(0));
    return holds ? as_dim(expr.arg(*holds == 0 ? 2 : 1)) : std::nullopt;
  }
  std::optional<Dim> result;
  if (expr.op() == Op::Cast && is_float(expr.arg(0).type())) {
    const std::optional<Ratio> ratio = as_ratio(expr.arg(0));
    if (ratio && (ratio->denominator == 1 || never_exceeds(0, ratio->numerator)) &&
        expr.type() != DType::Bool)
      result = floor_div(ratio->numerator, ratio->denominator);
  } else {
    const std::optional<Dim> a = as_dim(expr.arg(0));
    const std::optional<Dim> b = expr.args().size() == 1 ? Dim() : as_dim(expr.arg(1));
    if (a && b) result = combine(expr.op(), *a, *b);
  }
  if (!result || expr.type() == DType::Bool)
    return result == Dim(0) || result == Dim(1) ? result : std::nullopt;
  const bool fits =
      expr.type() == DType::I64 ||
      (expr.type() == DType::I32 && result->range().min >= INT32_MIN && result->most() <= INT32_MAX);
  return fits ? result : std::nullopt;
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
