#include "schedule/footprint.h"

#include <algorithm>

#include "te/linear.h"
#include "te/narrow.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Op;

double operations_of(Op op) {
  switch (op) {
    case Op::Const:
    case Op::Read: return 0;
    case Op::Div:
    case Op::Sqrt: return 8;
    case Op::Exp: return 14;
    case Op::Erf:
    case Op::Tanh: return 20;
    case Op::Log:
    case Op::Sigmoid: return 24;
    default: return 1;
  }
}

}  // namespace

VectorCost& VectorCost::operator+=(const VectorCost& other) {
  operations += other.operations;
  loads += other.loads;
  gathers += other.gathers;
  lookups += other.lookups;
  return *this;
}

VectorCost cost_of(const te::Expr& expr, int axis) {
  VectorCost cost;
  te::visit(expr, [&](const te::Expr& node) {
    if (node.op() == Op::Load) {
      const auto stride = te::stride_along(node.arg(0), axis);
      ++(te::is_lookup(node) ? cost.lookups : stride == 0 || stride == 1 ? cost.loads : cost.gathers);
    } else if (node.type() != DType::I64 && node.type() != DType::Bool) {
      cost.operations += operations_of(node.op());
    }
  });
  return cost;
}

Footprint footprint_of(const te::Kernel& kernel) {
  // A view may span much more than it touches, but no load touches more than once a step.
  std::vector<double> touched(kernel.inputs.size());
  for (const te::Stage& stage : kernel.program.stages) {
    for (const te::Expr& load : te::find_all(stage.body, Op::Load)) {
      double steps = 1;
      for (const int axis : te::variables_in(load)) steps *= kernel.usual_extent(axis);
      touched[load.id()] += steps;
    }
  }
  Footprint footprint{.output = static_cast<double>(kernel.usual_value(element_count(kernel.output.shape)) *
                                                    size_of(kernel.output.type))};
  for (size_t i = 0; i < touched.size(); ++i) {
    const te::Operand& input = kernel.inputs[i];
    (input.constant ? footprint.constants : footprint.inputs) +=
        std::min<double>(touched[i], kernel.usual_value(input.exact_span())) * size_of(input.type);
  }
  return footprint;
}

}  // namespace sureshot
