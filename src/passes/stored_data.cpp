#include "passes/stored_data.h"

#include <algorithm>

#include "graph/operands.h"
#include "passes/new_values.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::var;

constexpr int64_t kLongestStep = 4;  // of the strides and dilations that are looked for

/// Data that depends on two variables only through `kept + step * dropped`.
struct Slide {
  int kept = 0;
  int dropped = 0;
  int64_t step = 1;

  Expr coordinate() const { return var(kept) + var(dropped) * step; }
};

std::optional<Slide> find_slide(const Expr& data, int position, int tap, const te::Ranges& ranges) {
  if (!te::depends_on(data, position) || !te::depends_on(data, tap)) return std::nullopt;
  for (int64_t step = 1; step <= kLongestStep; ++step) {
    for (const Slide& slide : {Slide{position, tap, step}, Slide{tap, position, step}}) {
      const Expr slid = te::substitute(data, {{slide.kept, slide.coordinate()}, {slide.dropped, 0}});
      if (te::simplify(slid, ranges) == data) return slide;
    }
  }
  return std::nullopt;
}

bool is_plain_load(const Expr& data) {
  const auto is_affine = [](const Expr& index) { return te::linearize(index).is_affine(); };
  return data.op() == te::Op::Load && std::ranges::all_of(data.args(), is_affine);
}

/// It must be in range where the data is padding, too.
bool is_weight(const Graph& graph, const Expr& load, const te::Ranges& ranges) {
  if (load.op() != te::Op::Load || graph[load.id()].constant() == nullptr) return false;
  for (size_t axis = 0; axis < load.args().size(); ++axis) {
    const std::optional<Interval> range = te::bounds_of(load.arg(axis), ranges);
    if (!range || range->min < 0 || range->max >= graph[load.id()].shape[axis].value()) return false;
  }
  return true;
}

}  // namespace

std::optional<Value> with_stored_data(Graph& graph, ValueId id, int axis) {
  const Value value = graph[id];
  te::Program program = program_over_values(*value.node());
  te::Stage& stage = program.stages.front();
  if (stage.reduced.empty() || !is_float(stage.body.type())) return std::nullopt;
  const te::Ranges ranges = te::ranges_of(program.extents);
  const Expr identity = te::identity_of(stage.reducer, stage.body.type());
  const bool is_padded = stage.body.op() == te::Op::Guard && stage.body.arg(2) == identity;
  const Expr term = is_padded ? stage.body.arg(1) : stage.body;
  const bool has_weights =
      stage.reducer == te::Reducer::Sum && term.op() == te::Op::Mul && is_weight(graph, term.arg(1), ranges);
  const Expr own = has_weights ? term.arg(0) : term;
  if (is_plain_load(own)) return std::nullopt;

  Expr data = te::simplify(is_padded ? guard(stage.body.arg(0), own, identity) : own, ranges);
  Shape extents = program.extents;
  te::Substitution coordinates;
  int innermost = program.stages.back().axes[axis];
  for (const int tap : stage.reduced) {
    for (const int position : stage.axes) {
      const std::optional<Slide> slide = coordinates.contains(position)
                                             ? std::nullopt
                                             : find_slide(data, position, tap, te::ranges_of(extents));
      if (!slide) continue;
      data = te::substitute(data, {{slide->dropped, 0}});
      extents[slide->kept] = extents[slide->kept] + (extents[slide->dropped] - 1) * slide->step;
      data = te::simplify(data, te::ranges_of(extents));
      coordinates[slide->kept] = slide->coordinate();
      if (innermost == slide->dropped) innermost = slide->kept;
      break;
    }
  }
  const std::set<int> variables = te::variables_in(data);
  std::vector<int> axes(variables.begin(), variables.end());
  std::ranges::stable_partition(axes, [&](int each) { return each != innermost; });
  const Dim elements = element_count(te::Program{extents}.extents_of(axes));
  if (coordinates.empty() || 2 * elements.typical() > program.steps_of(stage).typical()) return std::nullopt;

  const Expr stored = te::substitute(
      add_stages(graph, extents, {{.axes = axes, .body = data}}, value.node()->sources), coordinates);
  stage.body = has_weights ? stored * term.arg(1) : stored;
  return value_like(value, std::move(program));
}

}  // namespace sureshot
