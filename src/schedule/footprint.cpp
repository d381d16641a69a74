#include "schedule/footprint.h"

#include <algorithm>
#include <unordered_map>

#include "loop/strides.h"
#include "support/cache_line.h"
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

/// A vector of 64-bit lanes takes two registers, and has no instruction that divides.
double index_operations_of(const te::Expr& node) {
  if (node.op() != Op::FloorDiv && node.op() != Op::Mod)
    return node.type() == DType::Bool && node.op() >= Op::And ? 1 : 2;
  return node.arg(1).op() == Op::Const ? 10 : 100;
}

/// A cache has a set for each line of 4 KiB, and too few ways for a vector's lanes.
double aliasing_of(int64_t stride, DType type) {
  const int64_t bytes = stride * size_of(type);
  return bytes == 0 || bytes % 1024 != 0 ? 0 : bytes % 2048 == 0 ? 1 : 0.25;
}

double count_wide(const te::Expr& expr, int axis) {
  enum class Lanes : uint8_t { Same, Strided, Any };
  std::unordered_map<te::Expr, Lanes> lanes;
  double count = 0;
  te::visit(expr, [&](const te::Expr& node) {
    Lanes own = node == te::var(axis) ? Lanes::Strided : node.op() == Op::Read ? Lanes::Any : Lanes::Same;
    for (const te::Expr& arg : node.args()) own = std::max(own, lanes.at(arg));
    const bool keeps_stride = node.op() == Op::Var || (node.op() >= Op::Add && node.op() <= Op::Mul);
    lanes[node] = own = own == Lanes::Strided && !keeps_stride ? Lanes::Any : own;
    if (own != Lanes::Any || node.op() == Op::Read) return;
    if (node.type() == DType::F64) count += operations_of(node.op());
    if ((node.type() == DType::I64 || node.type() == DType::Bool) && node.op() != Op::Load)
      count += index_operations_of(node);
  });
  return count;
}

}  // namespace

VectorCost& VectorCost::operator+=(const VectorCost& other) {
  operations += other.operations;
  wide += other.wide;
  loads += other.loads;
  gathers += other.gathers;
  near += other.near;
  aliased += other.aliased;
  lookups += other.lookups;
  return *this;
}

VectorCost cost_of(const te::Expr& expr, int axis) {
  VectorCost cost{.wide = count_wide(expr, axis)};
  te::visit(expr, [&](const te::Expr& node) {
    if (node.op() == Op::Load) {
      const auto stride = te::stride_along(node.arg(0), axis);
      ++(te::is_lookup(node) ? cost.lookups : stride == 0 || stride == 1 ? cost.loads : cost.gathers);
      cost.near += loop::is_near(stride) ? 1 : 0;
      cost.aliased += aliasing_of(stride.value_or(1), node.type());
    } else if (node.op() == Op::Table) {
      cost.wide += 3.0 * static_cast<double>(node.args().size());  // a comparison and a choice for each entry
    } else if (node.type() != DType::I64 && node.type() != DType::Bool) {
      cost.operations += operations_of(node.op());
    }
  });
  return cost;
}

VectorCost store_cost(const te::Kernel& kernel, int axis, int64_t lanes) {
  constexpr int64_t kFollowedLines = 4;  // that a core writes to in turn as if each were the only one
  // Stores wait for their lines in order, and each lane of a far one has another line.
  constexpr double kMissesOfStore = 6;
  constexpr double kMissesOfFarStore = 0.7;
  const Dim& stride = kernel.output.strides[axis];
  if (stride == 1) return {};
  const bool is_far = stride.typical() * size_of(kernel.output.type) >= kCacheLine;
  const double aliasing = stride.is_constant() ? aliasing_of(stride.value(), kernel.output.type) : 0;
  const int64_t active = std::min(kernel.usual_value(kernel.output.shape[axis]), lanes);
  const double misses =
      active <= kFollowedLines ? 0 : kMissesOfStore * aliasing + (is_far ? kMissesOfFarStore : 0);
  const double fill = static_cast<double>(active) / static_cast<double>(lanes);
  return {.gathers = fill, .aliased = fill * misses};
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
