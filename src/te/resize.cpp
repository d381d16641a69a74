#include "te/resize.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/error.h"
#include "te/accesses.h"
#include "te/flatten.h"
#include "te/form_of.h"
#include "te/linear.h"
#include "te/simplify.h"

namespace sureshot::te {
namespace {

/// An input, and one of its axes.
using Side = std::pair<int, size_t>;

/// The last position that is loaded along each side; nothing if one may lie before the first, or is unknown.
std::map<Side, std::optional<int64_t>> last_positions(const Program& program) {
  const Ranges ranges = ranges_of(program.extents);
  std::map<Side, std::optional<int64_t>> positions;
  for (const auto& [load, conditions] : accesses_of(program)) {
    for (size_t axis = 0; axis < load.args().size(); ++axis) {
      const std::optional<Interval> range = bounds_where(load.arg(axis), conditions, ranges);
      std::optional<int64_t>& last = positions.try_emplace({load.id(), axis}, 0).first->second;
      last = last && range && range->min >= 0 ? std::optional(std::max(*last, range->max)) : std::nullopt;
    }
  }
  return positions;
}

/// For each side whose loads are proved to be in range, how far its end is from the last of them.
std::map<Side, int64_t> margins_of(const Kernel& kernel) {
  std::map<Side, int64_t> margins;
  for (const auto& [side, last] : last_positions(kernel.program)) {
    const int64_t size = kernel.inputs[side.first].shape[side.second].value();
    if (last && *last < size) margins[side] = size - *last;
  }
  return margins;
}

/// The terms of an index other than the leading one, such as `tap` in `2 * pixel + tap`. A term that depends
/// on the result's axes leads before one that does not; among equals, the one with the widest range leads.
std::vector<Expr> lesser_terms(const Expr& index, const Program& program) {
  const auto rank = [&](const Linear::Term& term) {
    const Interval range =
        bounds_of(term.atom * term.coefficient, ranges_of(program.extents)).value_or(Interval());
    const auto moves_it = [&](int axis) { return depends_on(term.atom, axis); };
    return std::pair(std::ranges::any_of(program.stages.back().axes, moves_it), range.max - range.min);
  };
  const Linear sum = linearize(index);
  if (sum.terms.empty()) return {};
  const std::set<int> leading = variables_in(std::ranges::max(sum.terms, {}, rank).atom);
  std::vector<Expr> others;
  for (const Linear::Term& term : sum.terms) {
    if (variables_in(term.atom) != leading) others.push_back(term.atom);
  }
  return others;
}

/// Moves the bound that marks the padding at an axis's end: `i + tap < 57` becomes `i + tap < 65` if `i`
/// gains 8 values. A constant counts as such a bound if it lies in the upper half of the index's range.
Expr with_far_bound_moved(const Expr& node, const Ranges& before, const Ranges& after) {
  constexpr std::array kBounding{Op::Less, Op::LessEqual, Op::Equal, Op::Min, Op::Max};
  if (std::ranges::count(kBounding, node.op()) == 0) return node;
  for (const int side : {0, 1}) {
    const std::optional<int64_t> bound = node.arg(side).as_integer();
    const std::optional<Interval> was = bounds_of(node.arg(1 - side), before);
    const std::optional<Interval> is = bounds_of(node.arg(1 - side), after);
    if (!bound || !was || !is || *bound <= std::midpoint(was->min, was->max)) continue;
    std::vector<Expr> args(node.args().begin(), node.args().end());
    args[side] = node.arg(side) + (is->max - was->max);
    return is->max == was->max ? node : node.with_args(std::move(args));
  }
  return node;
}

Operand reshaped(Operand operand, Shape shape) {
  const Arrangement arrangement = arrangement_of(operand);
  operand.shape = std::move(shape);
  Dim stride = 1;
  for (const int axis : std::views::reverse(arrangement.order)) {
    operand.strides[axis] = stride;
    stride = stride * (operand.shape[axis] + arrangement.gaps[axis]);
  }
  return operand;
}

}  // namespace

Arrangement arrangement_of(const Operand& operand) {
  const std::vector<int64_t> shape = values_of(operand.shape);
  const std::vector<int64_t> strides = values_of(operand.strides);
  Arrangement result{std::vector<int>(shape.size()), std::vector<int64_t>(shape.size())};
  std::iota(result.order.begin(), result.order.end(), 0);
  // An axis of extent 1 has the stride of the one outside it.
  std::ranges::stable_sort(result.order, std::greater(),
                           [&](int axis) { return std::pair(strides[axis], shape[axis] > 1); });
  for (size_t i = 1; i < shape.size(); ++i) {
    const int axis = result.order[i];
    const int64_t room = strides[result.order[i - 1]] / std::max<int64_t>(strides[axis], 1);
    result.gaps[axis] = std::max<int64_t>(room - shape[axis], 0);
  }
  return result;
}

std::vector<int64_t> granules_of(const Kernel& kernel) {
  const Program& program = kernel.program;
  std::vector<int64_t> granules;
  for (const Dim& extent : program.extents) granules.push_back(extent == 1 ? 0 : 1);
  const auto step_by = [&](const Expr& expr, int64_t step) {
    for (const int axis : variables_in(expr)) {
      const int64_t extent = program.extents[axis].value();
      const bool fits = step > 0 && granules[axis] / std::gcd(granules[axis], step) <= extent / step;
      granules[axis] = fits ? std::lcm(granules[axis], step) : 0;
    }
  };
  const auto hold = [&](const Expr& expr) { step_by(expr, 0); };

  for (const Stage& stage : program.stages) {
    visit(stage.body, [&](const Expr& node) {
      if (node.op() == Op::Table) hold(node);
      if ((node.op() == Op::FloorDiv || node.op() == Op::Mod) &&
          bounds_of(node, ranges_of(program.extents))) {
        step_by(node, node.arg(1).as_integer().value_or(0));
        std::ranges::for_each(lesser_terms(node.arg(0), program), hold);
      }
    });
  }
  const std::map<Side, int64_t> margins = margins_of(kernel);
  for (const auto& [load, conditions] : accesses_of(program)) {
    for (size_t axis = 0; axis < load.args().size(); ++axis) {
      const Expr& index = load.arg(axis);
      std::ranges::for_each(lesser_terms(index, program), hold);
      if (margins.contains({load.id(), axis})) continue;
      // This load is not proved to be in range, so its index must keep its values: its axes stay. If it reads
      // an earlier stage's result, which may depend on any extent, all axes stay.
      const Expr cause = guard(conjunction(conditions), index, 0);
      if (!find_all(cause, Op::Read).empty()) return std::vector<int64_t>(granules.size());
      hold(cause);
    }
  }
  return granules;
}

std::optional<Kernel> resized(const Kernel& kernel, std::span<const int64_t> extents) {
  const std::vector<int64_t> granules = granules_of(kernel);
  CHECK_EQ(extents.size(), granules.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t change = extents[axis] - kernel.program.extents[axis].value();
    CHECK(change == 0 || (granules[axis] > 0 && change % granules[axis] == 0 && extents[axis] > 0))
        << "i" << axis << " cannot have " << extents[axis] << " values in\n"
        << to_string(kernel);
  }

  Kernel result = kernel;
  Program& program = result.program;
  program.extents.assign(extents.begin(), extents.end());
  const Ranges before = ranges_of(kernel.program.extents);
  const Ranges after = ranges_of(program.extents);
  for (Stage& stage : program.stages) {
    stage.body =
        rewrite(stage.body, [&](const Expr& node) { return with_far_bound_moved(node, before, after); });
    stage.body = simplify(stage.body, {});
  }

  std::vector<Shape> shapes;
  for (const Operand& input : kernel.inputs) shapes.push_back(input.shape);
  std::map<Side, std::optional<int64_t>> last = last_positions(program);
  for (const auto& [side, margin] : margins_of(kernel)) {
    if (!last[side]) return std::nullopt;
    shapes[side.first][side.second] = *last[side] + margin;
  }
  for (size_t i = 0; i < shapes.size(); ++i) result.inputs[i] = reshaped(kernel.inputs[i], shapes[i]);
  result.output = reshaped(kernel.output, program.shape());
  program = simplify(std::move(program));

  const bool keeps_form = form_of(flatten(result)).index() == form_of(flatten(kernel)).index();
  return keeps_form ? std::optional(std::move(result)) : std::nullopt;
}

Kernel batched(Kernel kernel, int64_t count) {
  Program& program = kernel.program;
  if (count == 1 || kernel.output.shape.empty()) return kernel;
  const int first = program.stages.back().axes.front();
  const Dim each = program.extents[first];
  const auto lacks_it = [&](const Stage& stage) { return std::ranges::count(stage.axes, first) == 0; };
  const auto spans_it = [&](const Stage& stage) {
    return each == 1 ? std::ranges::count(stage.reduced, first) > 0 : lacks_it(stage);
  };
  if (std::ranges::any_of(program.stages, spans_it) || program.is_procedure()) return kernel;

  const auto has_samples = [](const Operand& operand) { return !operand.constant && !operand.shape.empty(); };
  program.extents[first] = each * count;
  for (Stage& stage : program.stages) {
    if (lacks_it(stage)) stage.axes.insert(stage.axes.begin(), first);  // fusion drops axes of extent 1
    stage.body = rewrite(substitute(stage.body, {{first, mod(var(first), each)}}), [&](const Expr& node) {
      if (node.op() == Op::Read) return node.with_args(as_indices(program.stages[node.id()].axes));
      if (node.op() != Op::Load || !has_samples(kernel.inputs[node.id()])) return node;
      Indices at(node.args().begin(), node.args().end());
      at.front() = floor_div(var(first), each) * kernel.inputs[node.id()].shape.front() + at.front();
      return node.with_args(std::move(at));
    });
  }
  program = simplify(std::move(program));

  const auto stack = [&](Operand& operand) {
    if (!has_samples(operand)) return;
    Shape shape = operand.shape;
    shape.front() = shape.front() * count;
    operand = reshaped(operand, std::move(shape));
  };
  std::ranges::for_each(kernel.inputs, stack);
  stack(kernel.output);
  return kernel;
}

}  // namespace sureshot::te
