#include "te/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "support/arithmetic.h"
#include "support/progress.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

double evaluate_real(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Min: return a < b || std::isnan(a) ? a : b;
    case Op::Max: return a > b || std::isnan(a) ? a : b;
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Erf: return std::erf(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Less: return a < b ? 1 : 0;
    case Op::LessEqual: return a <= b ? 1 : 0;
    case Op::Equal: return a == b ? 1 : 0;
    default: bug("{} has no meaning for floats", name_of(op));
  }
}

/// 128 bits hold every quotient and sum of 64-bit values, signed or not; the caller wraps the result.
__int128 evaluate_integer(Op op, __int128 a, __int128 b) {
  const auto floor_quotient = [&] { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); };
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Op::Div: return b == 0 ? 0 : a / b;
    case Op::FloorDiv: return b == 0 ? 0 : floor_quotient();
    case Op::Mod: return b == 0 ? 0 : a - floor_quotient() * b;
    case Op::Min: return a < b ? a : b;
    case Op::Max: return a > b ? a : b;
    case Op::Neg: return -a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Less: return a < b ? 1 : 0;
    case Op::LessEqual: return a <= b ? 1 : 0;
    case Op::Equal: return a == b ? 1 : 0;
    case Op::And:
    case Op::BitAnd: return a & b;
    case Op::Or:
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::Not: return 1 - a;
    case Op::Checked:
      if (a < 0 || a >= b) {
        refuse("the index {} is out of range for {} elements", static_cast<int64_t>(a),
               static_cast<int64_t>(b));
      }
      return a;
    default: bug("{} has no meaning for integers", name_of(op));
  }
}

__int128 widen(const Scalar& x) {
  return x.type == DType::U64 ? __int128{static_cast<uint64_t>(x.integer)} : __int128{x.integer};
}

int64_t shift(Op op, const Scalar& x, uint64_t count) {
  const uint64_t width = 8 * size_of(x.type);
  if (count >= width) return 0;
  const uint64_t bits = static_cast<uint64_t>(x.integer) << (64 - width) >> (64 - width);
  return static_cast<int64_t>(op == Op::ShiftLeft ? bits << count : bits >> count);
}

int64_t address_of(const Operand& operand, std::span<const int64_t> indices) {
  int64_t address = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    CHECK(indices[i] >= 0 && indices[i] < operand.shape[i].value())
        << "the index " << indices[i] << " lies outside axis " << i << " of " << to_string(operand.shape);
    address += indices[i] * operand.strides[i].value();
  }
  return address * size_of(operand.type);
}

}  // namespace

Scalar evaluate(Op op, DType type, std::span<const Scalar> args) {
  if (op == Op::Cast) return args[0].cast(type);
  if (op == Op::Reinterpret) return args[0].reinterpret(type);
  if (op == Op::Table) return args[1 + std::clamp<int64_t>(args[0].integer, 0, std::ssize(args) - 2)];
  if (op == Op::Select || op == Op::Guard) return args[args[0].integer != 0 ? 1 : 2];
  const Scalar& a = args.front();
  const Scalar& b = args.back();
  if (op == Op::ShiftLeft || op == Op::ShiftRight) return Scalar::of_integer(type, shift(op, a, b.integer));
  if (is_float(a.type)) return Scalar::of_real(type, evaluate_real(op, a.real, b.real));
  return Scalar::of_integer(type, static_cast<int64_t>(evaluate_integer(op, widen(a), widen(b))));
}

Interpreter::Interpreter(const Kernel& kernel, std::span<const std::byte* const> inputs)
    : kernel_(kernel), inputs_(inputs) {
  for (const Stage& stage : kernel.program.stages) {
    Frame& frame = frames_.emplace_back();
    frame.variables.resize(kernel.program.extents.size());
    frame.reduced_extents = values_of(kernel.program.extents_of(stage.reduced));
    std::unordered_map<Expr, int> positions;
    visit(stage.body, [&](const Expr& expr) {
      positions.emplace(expr, frame.nodes.size());
      Node& node = frame.nodes.emplace_back(Node{expr});
      for (const Expr& arg : expr.args()) node.args.push_back(positions.at(arg));
    });
  }
  if (kernel.program.is_procedure()) run_lines(frames_.front());
}

bool Interpreter::defines(std::span<const int64_t> indices) {
  return !kernel_.program.is_procedure() || result_at(indices).has_value();
}

Scalar Interpreter::element(std::span<const int64_t> indices) {
  if (kernel_.program.is_procedure()) return result_at(indices).value_or(Scalar{kernel_.output.type});
  return compute_stage(frames_.size() - 1, indices);
}

Scalar Interpreter::compute_stage(size_t position, std::span<const int64_t> indices) {
  const Stage& stage = kernel_.program.stages[position];
  Frame& frame = frames_[position];
  for (size_t i = 0; i < indices.size(); ++i) frame.variables[stage.axes[i]] = indices[i];
  const auto body = [&] {
    if (++frame.now % 4096 == 0) checkpoint();
    return value_of(frame, static_cast<int>(frame.nodes.size()) - 1);
  };
  if (stage.reducer == Reducer::None) return body();

  const DType type = stage.body.type();
  const DType wide = is_float(type) ? DType::F64 : type;
  const Expr identity = identity_of(stage.reducer, wide);
  const Op step = combine(stage.reducer, identity, identity).op();
  Scalar total = identity.value();
  std::vector<int64_t> point(stage.reduced.size());
  for (bool more = !std::ranges::count(frame.reduced_extents, 0); more;
       more = next_point(point, frame.reduced_extents)) {
    for (size_t i = 0; i < point.size(); ++i) frame.variables[stage.reduced[i]] = point[i];
    total = evaluate(step, wide, std::array{total, body().cast(wide)});
  }
  return total.cast(type);
}

Scalar Interpreter::value_of(Frame& frame, int position) {
  Node& node = frame.nodes[position];
  if (node.computed_at != frame.now) {
    node.value = compute_node(frame, node);
    node.computed_at = frame.now;
  }
  return node.value;
}

Scalar Interpreter::compute_node(Frame& frame, Node& node) {
  const Expr& expr = node.expr;
  if (expr.op() == Op::Const) return expr.value();
  if (expr.op() == Op::Var) return {DType::I64, frame.variables[expr.id()]};
  if (expr.op() == Op::Guard)
    return value_of(frame, node.args[value_of(frame, node.args[0]).integer != 0 ? 1 : 2]);
  if (expr.op() == Op::Table) return expr.args().subspan(1)[value_of(frame, node.args[0]).integer].value();

  if (is_procedural(expr.op())) {
    const Cell& cell = cell_of(frame, node);
    if (!cell) bug("{} is read before it is assigned", to_string(expr));
    return *cell;
  }
  if (expr.op() == Op::Load || expr.op() == Op::Read) {
    node.indices.clear();
    for (const int arg : node.args) node.indices.push_back(value_of(frame, arg).integer);
    if (expr.op() == Op::Load) {
      return Scalar::read(expr.type(),
                          inputs_[expr.id()] + address_of(kernel_.inputs[expr.id()], node.indices));
    }
    auto& known = frames_[expr.id()].known;
    const auto found = known.find(node.indices);
    if (found != known.end()) return found->second;
    return known[node.indices] = compute_stage(expr.id(), node.indices);
  }

  std::array<Scalar, 3> args;
  for (size_t i = 0; i < node.args.size(); ++i) args[i] = value_of(frame, node.args[i]);
  return evaluate(expr.op(), expr.type(), std::span(args).first(node.args.size()));
}

void interpret(const Kernel& kernel, std::span<const std::byte* const> inputs, std::byte* output) {
  if (element_count(kernel.output.shape) == 0) return;
  Interpreter interpreter(kernel, inputs);
  const std::vector<int64_t> shape = values_of(kernel.output.shape);
  std::vector<int64_t> point(shape.size());
  do {
    interpreter.element(point).write(output + address_of(kernel.output, point));
  } while (next_point(point, shape));
}

bool next_point(std::span<int64_t> indices, std::span<const int64_t> extents) {
  for (size_t i = indices.size(); i-- > 0;) {
    if (++indices[i] < extents[i]) return true;
    indices[i] = 0;
  }
  return false;
}

}  // namespace sureshot::te
