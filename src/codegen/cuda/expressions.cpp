#include "codegen/cuda/expressions.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "loop/uses.h"
#include "support/error.h"
#include "te/halves.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::codegen::cuda {
namespace {

using te::Expr;
using te::Op;
using enum Code::Precedence;

Code literal(const te::Scalar& value) {
  const std::string type = type_name(value.type);
  if (value.type == DType::Bool) return {to_string(value)};
  if (value.type == DType::F16)
    return {fmt::format("__float2half({})", literal(value.cast(DType::F32)).text)};
  if (value.type == DType::BF16) return literal(value.reinterpret(DType::U16));
  if (is_float(value.type)) {
    if (std::isfinite(value.real)) {
      return {value.type == DType::F32 ? fmt::format("{:#}f", static_cast<float>(value.real))
                                       : fmt::format("{:#}", value.real),
              std::signbit(value.real) ? kUnary : kPrimary};
    }
    const char* bits = std::isnan(value.real) ? "0x7fc00000" : value.real > 0 ? "0x7f800000" : "0xff800000";
    return {fmt::format(
        fmt::runtime(value.type == DType::F32 ? "__uint_as_float({})" : "double(__uint_as_float({}))"),
        bits)};
  }
  const int64_t number = value.integer;
  if (value.type == DType::U64) return {to_string(value) + "ull"};
  if (value.type != DType::I64) return {fmt::format("({}){}", type, number), kUnary};
  if (number == INT64_MIN) return {fmt::format("{}ll - 1", number + 1), kSum};
  const bool is_int = std::abs(number) <= INT32_MAX;
  return {fmt::format("{}{}", number, is_int ? "" : "ll"), number < 0 ? kUnary : kPrimary, is_int};
}

std::string type_of(const Expr& expr, bool is_int) { return is_int ? "int" : type_name(expr.type()); }

const char* math_function(Op op) {
  switch (op) {
    case Op::Abs: return "fabs";
    case Op::Sqrt: return "sqrt";
    case Op::Floor: return "floor";
    case Op::Ceil: return "ceil";
    case Op::Round: return "rint";
    case Op::Exp: return "exp";
    case Op::Log: return "log";
    case Op::Erf: return "erf";
    case Op::Tanh: return "tanh";
    default: bug("{} has no function for floats", name_of(op));
  }
}

const char* wrapping_function(Op op) {
  switch (op) {
    case Op::Add: return "add";
    case Op::Sub: return "subtract";
    case Op::Mul: return "multiply";
    case Op::Div: return "divide";
    case Op::FloorDiv: return "floor_divide";
    case Op::Mod: return "modulo";
    case Op::Abs: return "absolute";
    case Op::Min: return "minimum";
    case Op::Max: return "maximum";
    case Op::BitAnd: return "bits_and";
    case Op::BitOr: return "bits_or";
    case Op::BitXor: return "bits_xor";
    case Op::ShiftLeft: return "shift_left";
    case Op::ShiftRight: return "shift_right";
    default: bug("{} has no function for integers", name_of(op));
  }
}

/// CUDA's `half` takes the toolkit's headers, so it is only for buffers of float16. A bfloat16 is held as its
/// bits, and so is a float16 that comes from or goes to an integer, or is widened as soon as it is rounded.
Expr spell_out_halves(const Expr& node) {
  if (node.op() != Op::Cast && node.op() != Op::Reinterpret) return node;
  const Expr& from = node.arg(0);
  if (node.op() == Op::Reinterpret) {
    const bool rounds = from.op() == Op::Cast && from.type() == DType::F16;
    return rounds ? te::reinterpret(node.type(), te::round_to_bits(DType::F16, from.arg(0))) : node;
  }
  if (!is_half(from.type()) && !is_half(node.type())) return node;
  CHECK(from.type() == DType::F32 || node.type() == DType::F32)
      << "halves convert from and to float32 alone: " << to_string(node);
  if (node.type() == DType::BF16) return te::reinterpret(DType::BF16, te::round_to_bits(DType::BF16, from));
  if (from.type() == DType::F16 && from.op() == Op::Cast)
    return te::widen_by_bits(te::reinterpret(DType::F16, te::round_to_bits(DType::F16, from.arg(0))));
  const bool is_bits =
      from.type() == DType::BF16 || (from.type() == DType::F16 && from.op() == Op::Reinterpret);
  return is_bits ? te::widen_by_bits(from) : node;
}

}  // namespace

std::string type_name(DType type) {
  // In the order of the enumeration.
  constexpr std::array kNames{
      "bool",     "signed char",        "short", "int",    "long long", "unsigned char", "unsigned short",
      "unsigned", "unsigned long long", "float", "double", "half",      "unsigned short"};
  return kNames.at(static_cast<size_t>(type));
}

Code ExpressionWriter::write(const Expr& expr) {
  const Expr root = te::rewrite(expr, spell_out_halves);
  readers_.clear();
  te::visit(root, [&](const Expr& node) {
    for (const Expr& arg : node.args()) ++readers_[arg];
  });
  known_ = loaded;
  return value_of(root);
}

std::string ExpressionWriter::declare(int variable) {
  const auto wish = function_.names.find(variable);
  const Code& code =
      variables_[variable] = {text_.fresh(wish == function_.names.end() ? "index" : wish->second), kPrimary,
                              fits_int(te::var(variable))};
  return type_of(te::var(variable), code.is_int) + " " + code.text;
}

void ExpressionWriter::declare_symbols() {
  constexpr int kLoaded = -2;
  for (const Expr& symbol : loop::symbols_in(function_)) {
    const Code value = write(te::expand(*symbol.atom(), [&](int index) {
      variables_[kLoaded] = {fmt::format("symbols[{}]", index)};
      return te::var(kLoaded);
    }));
    const Code& code = symbols_[symbol] = {text_.fresh("extent"), kPrimary, fits_int(symbol)};
    text_.line(fmt::format("const {} {} = {};", type_of(symbol, code.is_int), code.text, value.text));
  }
}

/// One short of the limit, so that a loop can count to the end of its range.
bool ExpressionWriter::fits_int(const Expr& index) const {
  const auto range = te::bounds_of(index, function_.ranges);
  return range && range->min > INT32_MIN && range->max < INT32_MAX;
}

Code ExpressionWriter::value_of(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  constexpr size_t kShort = 24;
  Code code = compute(expr);
  if (readers_[expr] > 1 && code.text.size() > kShort) {
    const std::string name = text_.fresh("t");
    text_.line(fmt::format("const {} {} = {};", type_of(expr, code.is_int), name, code.text));
    code = {name, kPrimary, code.is_int};
  }
  return known_[expr] = code;
}

Code ExpressionWriter::compute(const Expr& expr) {
  const bool only_moves = expr.op() <= Op::Cast || expr.op() == Op::Reinterpret || expr.op() == Op::Select ||
                          expr.op() == Op::Guard;
  CHECK(only_moves || expr.args().empty() || !is_half(expr.arg(0).type()))
      << "halves are only stored: " << to_string(expr);
  switch (expr.op()) {
    case Op::Const: return literal(expr.value());
    case Op::Var: return variables_.at(expr.id());
    case Op::Symbol: return symbols_.at(expr);
    case Op::Load: return {fmt::format("{}[{}]", buffer_names_[expr.id()], value_of(expr.arg(0)).text)};
    case Op::Cast: return convert(expr);
    case Op::Reinterpret:
      if (type_name(expr.type()) == type_name(expr.arg(0).type())) return value_of(expr.arg(0));
      return call(fmt::format("reinterpret<{}, {}>", type_name(expr.type()), type_name(expr.arg(0).type())),
                  expr.args());
    case Op::Select:
    case Op::Guard: return choose(expr);
    case Op::Less: return infix(expr.arg(0), "<", expr.arg(1), kComparison);
    case Op::LessEqual: return infix(expr.arg(0), "<=", expr.arg(1), kComparison);
    case Op::Equal: return infix(expr.arg(0), "==", expr.arg(1), kComparison);
    case Op::And: return infix(expr.arg(0), "&&", expr.arg(1), kAnd);
    case Op::Or: return infix(expr.arg(0), "||", expr.arg(1), kOr);
    case Op::Not: return {"!" + value_of(expr.arg(0)).within(kPrimary), kUnary};
    case Op::Checked: {
      const std::string index = value_of(expr.arg(0)).text;
      const std::string text = fmt::format("checked({}, {}, status)", index, value_of(expr.arg(1)).text);
      return fits_int(expr) ? Code{"int(" + text + ")", kPrimary, true} : Code{text};
    }
    default: return is_float(expr.type()) ? real(expr) : integer(expr);
  }
}

Code ExpressionWriter::choose(const Expr& expr) {
  const Code condition = value_of(expr.arg(0));
  if (expr.op() == Op::Select) {
    value_of(expr.arg(1));
    value_of(expr.arg(2));
  }

  // What an arm of a guard computes is not known outside it.
  std::array<Code, 2> arms;
  std::array<std::string, 2> lines;
  const std::string name = text_.fresh("chosen");
  for (const int side : {0, 1}) {
    auto known = known_;
    lines.at(side) = text_.nested([&] { arms.at(side) = value_of(expr.arg(1 + side)); });
    known_ = std::move(known);
  }
  const bool is_int = arms[0].is_int && arms[1].is_int;
  if (lines[0].empty() && lines[1].empty()) {
    return {fmt::format("{} ? {} : {}", condition.within(kOr), arms[0].within(kOr), arms[1].text), kChoice,
            is_int};
  }
  for (const int side : {0, 1})
    lines.at(side) += text_.nested([&] { text_.line(fmt::format("{} = {};", name, arms.at(side).text)); });
  text_.line(fmt::format("{} {};", type_of(expr, is_int), name));
  text_.block("if (" + condition.text + ")", lines[0], lines[1]);
  return {name, kPrimary, is_int};
}

Code ExpressionWriter::convert(const Expr& cast) {
  const DType from = cast.arg(0).type();
  const DType to = cast.type();
  if (from == DType::F16 || to == DType::F16)
    return call(from == DType::F16 ? "__half2float" : "__float2half", cast.args());
  const Code x = value_of(cast.arg(0));
  if (!is_float(from) || is_float(to) || to == DType::Bool)
    return {fmt::format("({}){}", type_name(to), x.within(kUnary)), kUnary};
  return {fmt::format("saturate<{}, {}>({}, {}, {})", type_name(to), type_name(from), x.text,
                      literal(te::Scalar::lowest(to)).text, literal(te::Scalar::highest(to)).text)};
}

Code ExpressionWriter::real(const Expr& expr) {
  const std::string suffix = expr.type() == DType::F32 ? "f" : "";
  switch (expr.op()) {
    case Op::Add:
      for (const int side : {1, 0}) {
        const Expr& product = expr.arg(side);
        if (product.op() == Op::Mul)
          return call("fma" + suffix, std::array{product.arg(0), product.arg(1), expr.arg(1 - side)});
      }
      return infix(expr.arg(0), "+", expr.arg(1), kSum);
    case Op::Sub: return infix(expr.arg(0), "-", expr.arg(1), kSum);
    case Op::Mul: return infix(expr.arg(0), "*", expr.arg(1), kProduct);
    case Op::Div: return infix(expr.arg(0), "/", expr.arg(1), kProduct);
    case Op::Neg: return {"-" + value_of(expr.arg(0)).within(kPrimary), kUnary};
    case Op::Min:
    case Op::Max:
      return call(fmt::format("{}<{}>", wrapping_function(expr.op()), type_name(expr.type())), expr.args());
    case Op::Sigmoid:
      return {fmt::format("1.0f / (1.0f + expf(-{}))", value_of(expr.arg(0)).within(kPrimary)), kProduct};
    default: return call(math_function(expr.op()) + suffix, expr.args());
  }
}

/// An index with bounds cannot overflow, so it takes C++'s own operators.
Code ExpressionWriter::integer(const Expr& expr) {
  if (expr.op() == Op::Neg) return integer(te::constant(expr.type(), 0) - expr.arg(0));
  const Expr& a = expr.arg(0);
  const Expr& b = expr.args().back();
  const bool is_int = value_of(a).is_int && value_of(b).is_int && fits_int(expr);
  const auto plain = [&](const char* sign, const Expr& right, Code::Precedence precedence) {
    const bool widens = !is_int && value_of(a).is_int && value_of(right).is_int;
    Code code = infix(widens ? Expr(Op::Cast, DType::I64, {a}) : a, sign, right, precedence);
    code.is_int = is_int;
    return code;
  };
  if (te::bounds_of(expr, function_.ranges)) {
    const bool is_natural = te::bounds_of(a, function_.ranges).value().min >= 0 &&
                            te::bounds_of(b, function_.ranges).value().min > 0;
    const int64_t addend = b.as_integer().value_or(0);
    if (expr.op() == Op::Add) return addend < 0 ? plain("-", -addend, kSum) : plain("+", b, kSum);
    if (expr.op() == Op::Sub) return plain("-", b, kSum);
    if (expr.op() == Op::Mul) return plain("*", b, kProduct);
    if (expr.op() == Op::FloorDiv && is_natural) return plain("/", b, kProduct);
    if (expr.op() == Op::Mod && is_natural) return plain("%", b, kProduct);
  }
  Code code = call(fmt::format("{}<{}>", wrapping_function(expr.op()), type_of(expr, is_int)), expr.args());
  code.is_int = is_int;
  return code;
}

Code ExpressionWriter::call(const std::string& function, std::span<const Expr> args) {
  std::vector<std::string> texts;
  for (const Expr& arg : args) texts.push_back(value_of(arg).text);
  return {fmt::format("{}({})", function, fmt::join(texts, ", "))};
}

/// Comparisons and conjunctions get their parentheses even where C++ would not need them.
Code ExpressionWriter::infix(const Expr& a, const char* sign, const Expr& b, Code::Precedence precedence) {
  const auto tighter = static_cast<Code::Precedence>(precedence == kOr ? kComparison : precedence + 1);
  const std::string left =
      value_of(a).within(precedence == kComparison || precedence == kOr ? tighter : precedence);
  return {fmt::format("{} {} {}", left, sign, value_of(b).within(tighter)), precedence};
}

}  // namespace sureshot::codegen::cuda
