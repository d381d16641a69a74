#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/dim.h"
#include "te/scalar.h"

namespace sureshot::te {

/// What an expression's node does. Operands have the node's type unless a comment says otherwise. New ones go
/// last: the numbers enter fingerprints, which order the terms of a kernel in tuning records.
enum class Op : uint8_t {
  Const,
  Var,   ///< the loop variable `id`
  Load,  ///< an element of the operand `id`; the arguments are its indices
  Read,  ///< an element of the kernel's earlier stage `id`; likewise
  Cast,
  // Integers wrap.
  Add,
  Sub,
  Mul,
  Div,       ///< integers round towards zero; by zero they give 0
  FloorDiv,  ///< integers only; by zero it gives 0
  Mod,       ///< integers only: the remainder of FloorDiv, with the divisor's sign; by zero it gives 0
  Min,       ///< NaN if either is
  Max,
  Neg,
  Abs,
  // Floats only.
  Sqrt,
  Floor,
  Ceil,
  Round,  ///< halves go to even
  // float32 only.
  Exp,
  Log,
  Erf,
  Tanh,
  Sigmoid,
  // These give a bool.
  Less,
  LessEqual,
  Equal,
  And,
  Or,
  Not,
  Select,   ///< condition, then, else; may compute both
  Guard,    ///< like Select, but computes only the chosen arm, so the other may load out of range
  Checked,  ///< index, extent: the index if it lies in [0, extent); else 0, and the run fails
  // Integers only. A shift by the type's width or more, or by less than 0, gives 0.
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,   ///< brings in zeros
  Reinterpret,  ///< the same bits, as another type of the same size; neither is bool
  Table,        ///< an index that is in range, then constants: the one that it numbers
  Symbol,       ///< one atom of a `Dim`
  Dot,          ///< total, left, right, step: only in loops; see `dot`
  // Only in a procedure (te/procedure.h). First its places, and then its statements.
  Local,     ///< index, size: an element of the array `id`, which each line has for itself
  Result,    ///< an element of the stage's own result; the arguments are its indices
  Assign,    ///< place, value
  Sequence,  ///< statements
  Branch,    ///< condition, then, else; the `id` is 1 if the condition seldom holds
  Repeat,    ///< count, condition, statement: for each value of the variable `id`, while the condition holds
  Spread,    ///< count, assignments: for each value of the variable `id`, in any order
};

inline bool is_procedural(Op op) { return op >= Op::Local; }

std::string_view name_of(Op op);
std::optional<Op> op_named(std::string_view name);

/// A 128-bit hash of an expression's structure, which stands for the expression in comparisons. Expressions
/// are DAGs, and comparing them node by node could take exponential time.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Fingerprint&) const = default;
};

/// An immutable scalar expression. Copies share their nodes. Indices have the type int64.
class Expr {
 public:
  Expr() : Expr(0) {}
  template <std::integral Integer>
  Expr(Integer index) : node_(node_of(static_cast<int64_t>(index))) {}
  Expr(const Dim& extent);
  explicit Expr(const Scalar& value);
  /// Any node but a constant. The functions below are more convenient, and work out the type.
  Expr(Op op, DType type, std::vector<Expr> args, int id = 0);

  Op op() const { return node_->op; }
  DType type() const { return node_->value.type; }
  int id() const { return node_->id; }
  const Scalar& value() const { return node_->value; }
  std::span<const Expr> args() const { return node_->args; }
  const Expr& arg(size_t i) const { return node_->args[i]; }
  Fingerprint fingerprint() const { return node_->fingerprint; }

  /// Of a Symbol.
  const std::shared_ptr<const Dim::Atom>& atom() const { return node_->atom; }
  /// Whether it holds a variable, a load or a read. If not, it is the same all through a run of its kernel.
  bool varies() const { return (node_->ops & kVarying) != 0; }
  /// Whether it, or any node below it, is of this kind.
  bool has(Op op) const { return (node_->ops & bit_of(op)) != 0; }
  bool has_symbols() const { return has(Op::Symbol); }
  /// If not, the variable is nowhere in it.
  bool may_have(int variable) const { return (node_->variables & bit_of(variable)) != 0; }

  /// The value of an integer or bool constant.
  std::optional<int64_t> as_integer() const {
    return op() != Op::Const || is_float(type()) ? std::nullopt : std::optional(value().integer);
  }
  Expr with_args(std::vector<Expr> args) const;
  Expr with_id(int id) const { return {op(), type(), node_->args, id}; }

  /// Whether both have the same structure. `equal` builds a comparison.
  bool operator==(const Expr& other) const { return fingerprint() == other.fingerprint(); }

 private:
  static constexpr uint64_t bit_of(auto number) { return uint64_t{1} << static_cast<unsigned>(number) % 64; }
  static const uint64_t kVarying;

  struct Node {
    Op op;
    int id;
    Scalar value;
    std::vector<Expr> args;
    Fingerprint fingerprint;
    uint64_t ops = 0;        // a bit for each kind of node in it
    uint64_t variables = 0;  // and for each variable; several share a bit
    std::shared_ptr<const Dim::Atom> atom;
  };

  explicit Expr(const std::shared_ptr<const Dim::Atom>& atom);
  static Node node_of(const Scalar& value);
  static std::shared_ptr<const Node> node_of(int64_t index);

  std::shared_ptr<const Node> node_;
};

using Indices = std::vector<Expr>;

Expr constant(DType type, double value);
Expr boolean(bool value);
Expr var(int id);
Expr load(int operand, DType type, Indices indices);
Expr read(int stage, DType type, Indices indices);
Expr cast(DType type, const Expr& x);
Expr reinterpret(DType type, const Expr& x);
/// `total + sum over step < depth of left * right`, with the products in the total's type. `step` is a
/// variable that exists only in the factors. `depth` values of each fill the width of the total.
inline Expr dot(const Expr& total, const Expr& left, const Expr& right, const Expr& step, int64_t depth) {
  return {Op::Dot, total.type(), {total, left, right, step}, static_cast<int>(depth)};
}
Expr table(const Expr& index, std::vector<Expr> entries);
/// What a cast converts, or any other expression itself.
inline Expr without_cast(const Expr& x) { return x.op() == Op::Cast ? x.arg(0) : x; }

/// A node whose type follows from its arguments.
Expr apply(Op op, std::vector<Expr> args);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
inline Expr operator-(const Expr& x) { return apply(Op::Neg, {x}); }
inline Expr operator<(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr operator&&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
inline Expr operator||(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
inline Expr operator!(const Expr& x) { return apply(Op::Not, {x}); }
inline Expr operator&(const Expr& a, const Expr& b) { return apply(Op::BitAnd, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return apply(Op::BitOr, {a, b}); }
inline Expr operator^(const Expr& a, const Expr& b) { return apply(Op::BitXor, {a, b}); }
inline Expr operator<<(const Expr& x, int bits) {
  return apply(Op::ShiftLeft, {x, constant(x.type(), bits)});
}
inline Expr operator>>(const Expr& x, int bits) {
  return apply(Op::ShiftRight, {x, constant(x.type(), bits)});
}
inline Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Op::Sqrt, {x}); }
inline Expr floor(const Expr& x) { return apply(Op::Floor, {x}); }
inline Expr ceil(const Expr& x) { return apply(Op::Ceil, {x}); }
inline Expr round(const Expr& x) { return apply(Op::Round, {x}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
inline Expr floor_div(const Expr& a, const Expr& b) { return apply(Op::FloorDiv, {a, b}); }
inline Expr mod(const Expr& a, const Expr& b) { return apply(Op::Mod, {a, b}); }
inline Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr clamp(const Expr& x, const Expr& least, const Expr& most) { return min(max(x, least), most); }
inline Expr select(const Expr& when, const Expr& a, const Expr& b) { return apply(Op::Select, {when, a, b}); }
inline Expr guard(const Expr& when, const Expr& a, const Expr& b) { return apply(Op::Guard, {when, a, b}); }
inline Expr checked(const Expr& index, const Dim& extent) { return apply(Op::Checked, {index, extent}); }

/// The position of an element in a dense row-major tensor, and the reverse.
Expr flat_index(std::span<const Expr> indices, std::span<const Dim> shape);
Indices unflatten(const Expr& position, std::span<const Dim> shape);

std::string to_string(const Expr& expr);

}  // namespace sureshot::te

template <>
struct std::hash<sureshot::te::Expr> {
  size_t operator()(const sureshot::te::Expr& expr) const { return expr.fingerprint().low; }
};
