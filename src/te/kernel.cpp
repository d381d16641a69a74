#include "te/kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "te/visit.h"

namespace sureshot::te {
namespace {

std::string axes_to_string(const Program& program, const std::vector<int>& axes) {
  std::vector<std::string> parts;
  for (const int axis : axes)
    parts.push_back(fmt::format("i{} < {}", axis, to_string(program.extents[axis])));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string to_string(const Operand& operand) {
  return fmt::format("{}{}{} {} by {}", operand.constant ? "const " : "", operand.aligned ? "" : "unaligned ",
                     name_of(operand.type), to_string(operand.shape), to_string(operand.strides));
}

void verify_node(const Kernel& kernel, size_t position, const Expr& node) {
  const Stage& stage = kernel.program.stages[position];
  const bool in_procedure = stage.reducer == Reducer::Procedure;
  CHECK(in_procedure || !is_procedural(node.op())) << to_string(node);
  if (node.op() == Op::Result) {
    CHECK(node.type() == stage.body.type() && node.args().size() == stage.axes.size()) << to_string(node);
  } else if (in_procedure && (node.op() == Op::Var || node.op() == Op::Repeat || node.op() == Op::Spread)) {
    CHECK(node.id() >= std::ssize(stage.axes) && node.id() < std::ssize(kernel.program.extents))
        << to_string(node);
  } else if (node.op() == Op::Var) {
    CHECK(std::ranges::count(stage.axes, node.id()) + std::ranges::count(stage.reduced, node.id()) == 1)
        << "i" << node.id() << " is not an axis of its stage in\n"
        << to_string(kernel);
  } else if (node.op() == Op::Load) {
    CHECK_LT(static_cast<size_t>(node.id()), kernel.inputs.size());
    const Operand& operand = kernel.inputs[node.id()];
    CHECK(node.type() == operand.type && node.args().size() == operand.shape.size()) << to_string(node);
  } else if (node.op() == Op::Read) {
    CHECK_LT(static_cast<size_t>(node.id()), position);
    const Stage& source = kernel.program.stages[node.id()];
    CHECK(node.type() == source.body.type() && node.args().size() == source.axes.size()) << to_string(node);
  }
  if (node.op() == Op::Load || node.op() == Op::Read) {
    for (const Expr& index : node.args()) CHECK(index.type() == DType::I64) << to_string(node);
  }
}

}  // namespace

std::string_view name_of(Reducer reducer) {
  constexpr std::array<std::string_view, 6> kNames{"none", "sum", "product", "min", "max", "procedure"};
  return kNames.at(static_cast<size_t>(reducer));
}

Expr identity_of(Reducer reducer, DType type) {
  switch (reducer) {
    case Reducer::Product: return constant(type, 1);
    case Reducer::Min: return Expr(Scalar::highest(type));
    case Reducer::Max: return Expr(Scalar::lowest(type));
    default: return constant(type, 0);
  }
}

Expr combine(Reducer reducer, const Expr& total, const Expr& term) {
  switch (reducer) {
    case Reducer::Sum: return total + term;
    case Reducer::Product: return total * term;
    case Reducer::Min: return min(total, term);
    case Reducer::Max: return max(total, term);
    default: return term;
  }
}

Shape Program::extents_of(std::span<const int> axes) const {
  Shape shape;
  for (const int axis : axes) shape.push_back(extents.at(axis));
  return shape;
}

Dim Program::steps_of(const Stage& stage) const {
  if (stage.reducer == Reducer::Procedure) return element_count(extents_of(stage.axes));
  return element_count(extents_of(stage.axes)) * element_count(extents_of(stage.reduced));
}

Dim Operand::exact_span() const {
  if (element_count(shape) == 0) return 0;
  Dim last = 0;
  for (size_t i = 0; i < shape.size(); ++i) last = last + (shape[i] - 1) * strides[i];
  return last + 1;
}

Expr Operand::address(std::span<const Expr> indices) const {
  Expr sum = 0;
  for (size_t i = 0; i < indices.size(); ++i) sum = sum + indices[i] * strides.at(i);
  return sum;
}

Operand dense_operand(DType type, const Shape& shape, bool constant) {
  return {type, shape, row_major_strides(shape), constant};
}

std::string_view name_of(Precision precision) {
  constexpr std::array kNames{"fp32", "tf32", "fp16", "bf16", "int8"};
  return kNames.at(static_cast<size_t>(precision));
}

std::optional<Precision> precision_named(std::string_view name) {
  for (const Precision precision :
       {Precision::Fp32, Precision::Tf32, Precision::Fp16, Precision::Bf16, Precision::Int8}) {
    if (name_of(precision) == name) return precision;
  }
  return std::nullopt;
}

Dim count_flops(const Program& program) {
  if (program.is_procedure()) return element_count(program.shape());
  Dim flops = 0;
  for (const Stage& stage : program.stages) {
    if (!find_all(stage.body, Op::Table).empty()) {  // its matrices are applied one after the other
      for (const int axis : stage.reduced)
        flops = flops + element_count(program.extents_of(stage.axes)) * program.extents[axis];
      continue;
    }
    if (stage.reducer != Reducer::None) flops = flops + program.steps_of(stage);
    const Expr& term = stage.body.op() == Op::Guard ? stage.body.arg(1) : stage.body;
    if (stage.reducer == Reducer::Sum && term.op() == Op::Mul && !is_float(term.type()))
      flops = flops + program.steps_of(stage);  // so that a product of integers counts as one of floats does
    visit(stage.body, [&](const Expr& node) {
      if (!is_float(node.type()) || node.op() < Op::Add || node.op() > Op::Sigmoid) return;
      const std::set<int> axes = variables_in(node);
      flops = flops + element_count(program.extents_of(std::vector(axes.begin(), axes.end())));
    });
  }
  return flops;
}

void verify(const Kernel& kernel) {
  const Program& program = kernel.program;
  CHECK(!program.stages.empty());
  for (const Stage& stage : program.stages) {  // first, since the other checks print the kernel
    std::set<int> axes(stage.axes.begin(), stage.axes.end());
    axes.insert(stage.reduced.begin(), stage.reduced.end());
    CHECK_EQ(axes.size(), stage.axes.size() + stage.reduced.size()) << "an axis is repeated";
    for (const int axis : axes) CHECK_LT(static_cast<size_t>(axis), program.extents.size());
  }
  CHECK(program.shape() == kernel.output.shape && program.type() == kernel.output.type) << to_string(kernel);
  CHECK_EQ(kernel.output.shape.size(), kernel.output.strides.size());
  for (const Operand& input : kernel.inputs) CHECK_EQ(input.shape.size(), input.strides.size());
  for (size_t i = 0; i < program.stages.size(); ++i) {
    const Stage& stage = program.stages[i];
    CHECK(stage.reducer != Reducer::None || stage.reduced.empty());
    CHECK(stage.reducer != Reducer::Procedure || program.stages.size() == 1);
    visit(stage.body, [&](const Expr& node) { verify_node(kernel, i, node); });
  }
}

std::string to_string(const Program& program) {
  std::string text;
  for (size_t i = 0; i < program.stages.size(); ++i) {
    const Stage& stage = program.stages[i];
    text += fmt::format("  s{}[{}] = ", i, axes_to_string(program, stage.axes));
    if (stage.reducer != Reducer::None) {
      text += fmt::format("{}({}) ", name_of(stage.reducer), axes_to_string(program, stage.reduced));
    }
    text += to_string(stage.body) + "\n";
  }
  if (program.is_procedure()) text += fmt::format("  with variables below {}\n", to_string(program.extents));
  return text;
}

std::string to_string(const Kernel& kernel) {
  std::string text;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    text += fmt::format("  x{}: {}\n", i, to_string(kernel.inputs[i]));
  }
  if (!kernel.usual.empty()) text += fmt::format("  usually with {}\n", fmt::join(kernel.usual, ", "));
  if (kernel.precision != Precision::Fp32)
    text += fmt::format("  products in {}\n", name_of(kernel.precision));
  return fmt::format("{}{}  result: {}\n", text, to_string(kernel.program), to_string(kernel.output));
}

}  // namespace sureshot::te
