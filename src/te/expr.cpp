#include "te/expr.h"

#include <fmt/format.h>
#define XXH_INLINE_ALL  // a fingerprint hashes few bytes, of a known number
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "support/error.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

struct Spelling {
  std::string_view name;
  std::string_view infix;
};

// In the order of the enumeration. The names are part of the format of tuning records.
constexpr std::array<Spelling, 49> kSpellings{{
    {"const"},
    {"var"},
    {"load"},
    {"read"},
    {"cast"},
    {"add", "+"},
    {"sub", "-"},
    {"mul", "*"},
    {"div", "/"},
    {"floor_div", "//"},
    {"mod", "%"},
    {"min"},
    {"max"},
    {"neg"},
    {"abs"},
    {"sqrt"},
    {"floor"},
    {"ceil"},
    {"round"},
    {"exp"},
    {"log"},
    {"erf"},
    {"tanh"},
    {"sigmoid"},
    {"less", "<"},
    {"less_equal", "<="},
    {"equal", "=="},
    {"and", "&&"},
    {"or", "||"},
    {"not"},
    {"select"},
    {"guard"},
    {"checked"},
    {"bit_and", "&"},
    {"bit_or", "|"},
    {"bit_xor", "^"},
    {"shift_left", "<<"},
    {"shift_right", ">>"},
    {"reinterpret"},
    {"table"},
    {"symbol"},
    {"dot"},
    {"local"},
    {"result"},
    {"assign", ":="},
    {"sequence"},
    {"branch"},
    {"repeat"},
    {"spread"},
}};
static_assert(kSpellings.size() == static_cast<size_t>(Op::Spread) + 1 && kSpellings.size() <= 64);

Fingerprint mix(Fingerprint a, Fingerprint b) {
  const std::array<Fingerprint, 2> both{a, b};
  const XXH128_hash_t hash = XXH3_128bits(both.data(), sizeof both);
  return {hash.high64, hash.low64};
}

Fingerprint fingerprint_of(Op op, int id, const Scalar& value, std::span<const Expr> args) {
  const uint64_t kind = static_cast<uint64_t>(op) << 8 | static_cast<uint64_t>(value.type);
  Fingerprint result = mix({kind, static_cast<uint64_t>(id)},
                           {static_cast<uint64_t>(value.integer), std::bit_cast<uint64_t>(value.real)});
  for (const Expr& arg : args) result = mix(result, arg.fingerprint());
  return result;
}

bool accepts(Op op, DType type) {
  if (op == Op::FloorDiv || op == Op::Mod) return !is_float(type);
  if (op >= Op::Sqrt && op <= Op::Round) return is_float(type);
  if (op >= Op::Exp && op <= Op::Sigmoid) return type == DType::F32;
  if (op >= Op::And && op <= Op::Not) return type == DType::Bool;
  if (op >= Op::BitAnd) return !is_float(type) && type != DType::Bool;
  return op != Op::Checked || type == DType::I64;
}

/// Prints a DAG. A long part that is used twice is named, so that the text stays linear in its size.
class Printer {
 public:
  std::string print(const Expr& root) {
    visit(root, [&](const Expr& node) {
      for (const Expr& arg : node.args()) ++uses_[arg];
    });
    visit(root, [&](const Expr& node) {
      constexpr size_t kLong = 48;
      std::string text = spell(node);
      if (uses_[node] > 1 && text.size() > kLong) {
        definitions_.push_back(fmt::format("t{} = {}", definitions_.size(), text));
        text = fmt::format("t{}", definitions_.size() - 1);
      }
      texts_[node] = std::move(text);
    });
    if (definitions_.empty()) return bare(root);
    return fmt::format("{} where {}", bare(root), fmt::join(definitions_, ", "));
  }

 private:
  std::string bare(const Expr& node) const {
    const std::string& text = texts_.at(node);
    return text.front() == '(' ? text.substr(1, text.size() - 2) : text;
  }

  std::string spell(const Expr& node) const {
    const std::string_view infix = kSpellings[static_cast<size_t>(node.op())].infix;
    if (!infix.empty()) {
      const bool chained =
          node.op() == Op::Add && (node.arg(0).op() == Op::Add || node.arg(0).op() == Op::Mul);
      const std::string left = chained ? bare(node.arg(0)) : texts_.at(node.arg(0));
      const bool product = node.op() == Op::Add && node.arg(1).op() == Op::Mul;
      return fmt::format("({} {} {})", left, infix, product ? bare(node.arg(1)) : texts_.at(node.arg(1)));
    }
    std::vector<std::string> args;
    for (const Expr& arg : node.args()) args.push_back(bare(arg));
    switch (node.op()) {
      case Op::Const: return to_string(node.value());
      case Op::Var: return fmt::format("i{}", node.id());
      case Op::Symbol: return node.atom()->text;
      case Op::Load: return fmt::format("x{}[{}]", node.id(), fmt::join(args, ", "));
      case Op::Read: return fmt::format("s{}[{}]", node.id(), fmt::join(args, ", "));
      case Op::Local:
        return fmt::format("{}_{}[{}]", name_of(node.type()), node.id(), fmt::join(args, " of "));
      case Op::Result: return fmt::format("result[{}]", fmt::join(args, ", "));
      case Op::Repeat:
      case Op::Spread:
        return fmt::format("{}(i{} < {})", name_of(node.op()), node.id(), fmt::join(args, ", "));
      case Op::Cast: return fmt::format("{}({})", name_of(node.type()), args[0]);
      case Op::Reinterpret: return fmt::format("as_{}({})", name_of(node.type()), args[0]);
      default: return fmt::format("{}({})", name_of(node.op()), fmt::join(args, ", "));
    }
  }

  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> texts_;
  std::vector<std::string> definitions_;
};

}  // namespace

std::string_view name_of(Op op) { return kSpellings[static_cast<size_t>(op)].name; }

std::optional<Op> op_named(std::string_view name) {
  for (size_t i = 0; i < kSpellings.size(); ++i) {
    if (kSpellings[i].name == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

// A procedure's nodes are the last kinds.
const uint64_t Expr::kVarying = bit_of(Op::Var) | bit_of(Op::Load) | bit_of(Op::Read) | -bit_of(Op::Local);

Expr::Node Expr::node_of(const Scalar& value) {
  return {Op::Const, 0, value, {}, fingerprint_of(Op::Const, 0, value, {}), bit_of(Op::Const)};
}

/// Small indices are made once, and have no owner, so copying them counts no references.
std::shared_ptr<const Expr::Node> Expr::node_of(int64_t index) {
  constexpr int64_t kLeast = -64;
  constexpr int64_t kMost = 1024;
  static const auto& small = *[] {
    auto* nodes = new std::vector<Node>;
    for (int64_t i = kLeast; i <= kMost; ++i) nodes->push_back(node_of(Scalar::of_integer(DType::I64, i)));
    return nodes;
  }();
  if (index >= kLeast && index <= kMost) return {std::shared_ptr<void>(), &small[index - kLeast]};
  return std::make_shared<const Node>(node_of(Scalar::of_integer(DType::I64, index)));
}

Expr::Expr(const Scalar& value) : node_(std::make_shared<const Node>(node_of(value))) {}

Expr::Expr(Op op, DType type, std::vector<Expr> args, int id) {
  const Fingerprint fingerprint = fingerprint_of(op, id, {type}, args);
  uint64_t ops = bit_of(op);
  uint64_t variables = op == Op::Var ? bit_of(id) : 0;
  for (const Expr& arg : args) {
    ops |= arg.node_->ops;
    variables |= arg.node_->variables;
  }
  node_ = std::make_shared<const Node>(Node{op, id, {type}, std::move(args), fingerprint, ops, variables});
}

Expr::Expr(const std::shared_ptr<const Dim::Atom>& atom) {
  const XXH128_hash_t hash = XXH3_128bits(atom->text.data(), atom->text.size());
  const Fingerprint fingerprint =
      mix(fingerprint_of(Op::Symbol, 0, {DType::I64}, {}), {hash.high64, hash.low64});
  node_ = std::make_shared<const Node>(
      Node{Op::Symbol, 0, {DType::I64}, {}, fingerprint, bit_of(Op::Symbol), 0, atom});
}

Expr::Expr(const Dim& extent) : Expr(extent.constant()) {
  for (const Dim::Term& term : extent.terms()) {
    Expr product = term.coefficient;
    for (const auto& atom : term.factors) product = product == 1 ? Expr(atom) : product * Expr(atom);
    *this = *this == 0 ? product : product + *this;
  }
}

Expr Expr::with_args(std::vector<Expr> args) const {
  return args == node_->args ? *this : Expr(op(), type(), std::move(args), id());
}

Expr constant(DType type, double value) { return Expr(Scalar::of_real(type, value)); }
Expr boolean(bool value) { return constant(DType::Bool, value ? 1 : 0); }
Expr var(int id) { return {Op::Var, DType::I64, {}, id}; }
Expr load(int operand, DType type, Indices indices) { return {Op::Load, type, std::move(indices), operand}; }
Expr read(int stage, DType type, Indices indices) { return {Op::Read, type, std::move(indices), stage}; }
Expr cast(DType type, const Expr& x) { return x.type() == type ? x : Expr(Op::Cast, type, {x}); }

Expr reinterpret(DType type, const Expr& x) {
  CHECK(size_of(type) == size_of(x.type()) && type != DType::Bool && x.type() != DType::Bool) << to_string(x);
  return x.type() == type ? x : Expr(Op::Reinterpret, type, {x});
}

Expr table(const Expr& index, std::vector<Expr> entries) {
  const DType type = entries.at(0).type();
  for (const Expr& entry : entries)
    CHECK(entry.op() == Op::Const && entry.type() == type && index.type() == DType::I64);
  entries.insert(entries.begin(), index);
  return {Op::Table, type, std::move(entries)};
}

Expr apply(Op op, std::vector<Expr> args) {
  const bool chooses = op == Op::Select || op == Op::Guard;
  const bool unary = (op >= Op::Neg && op <= Op::Sigmoid) || op == Op::Not;
  CHECK(op >= Op::Add && op < Op::Dot &&
        args.size() == (chooses ? 3
                        : unary ? 1
                                : 2))
      << name_of(op) << " has wrong arguments";

  const DType type = args.back().type();
  for (size_t i = 0; i < args.size(); ++i) {
    CHECK(args[i].type() == (chooses && i == 0 ? DType::Bool : type) && accepts(op, type))
        << name_of(op) << " does not take the " << name_of(args[i].type()) << " " << to_string(args[i]);
  }
  return {op, op >= Op::Less && op <= Op::Not ? DType::Bool : type, std::move(args)};
}

Expr flat_index(std::span<const Expr> indices, std::span<const Dim> shape) {
  CHECK_EQ(indices.size(), shape.size());
  Expr position = 0;
  for (size_t i = 0; i < indices.size(); ++i) position = position * shape[i] + indices[i];
  return position;
}

Indices unflatten(const Expr& position, std::span<const Dim> shape) {
  Indices indices;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Expr quotient = floor_div(position, Expr(element_count(shape.subspan(i + 1))));
    indices.push_back(i == 0 ? quotient : mod(quotient, shape[i]));
  }
  return indices;
}

std::string to_string(const Expr& expr) { return Printer().print(expr); }

}  // namespace sureshot::te
