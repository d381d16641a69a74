#include "passes/regions.h"

#include <algorithm>

#include "graph/join.h"
#include "graph/operands.h"
#include "support/arithmetic.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// An index leaves its tensor only where a guard skips the load.
Region region_read(const te::Expr& load, const te::Ranges& ranges, const Shape& shape) {
  Region region = whole(shape);
  for (size_t i = 0; i < region.size(); ++i) {
    const Interval bounds = te::bounds_of(load.arg(i), ranges).value_or(region[i]);
    const auto inside = [last = region[i].max](int64_t index) {
      return std::min(std::max<int64_t>(index, 0), last);
    };
    if (region[i].max >= 0) region[i] = {inside(bounds.min), inside(bounds.max)};
  }
  return region;
}

/// The pieces of a concatenation's parts, if they make up the region and no more. It can then stay a view.
std::vector<ValueId> exact_parts(const Graph& graph, const Node& node, Region region,
                                 const std::map<ValueId, Piece>& pieces) {
  if (!node.joins_along) return {};
  const int axis = *node.joins_along;
  if (shape_of(region)[axis] != node.program.shape()[axis]) return {};
  std::vector<ValueId> parts;
  for (const ValueId part : node.inputs) {
    region[axis] = whole(graph[part].shape)[axis];
    if (!pieces.contains(part) || pieces.at(part).region != region) return {};
    parts.push_back(pieces.at(part).value);
  }
  return parts;
}

}  // namespace

Region whole(const Shape& shape) {
  Region region;
  for (const Dim& extent : shape) region.push_back({0, extent.most() - 1});
  return region;
}

Shape shape_of(const Region& region) {
  Shape shape;
  for (const Interval& range : region) shape.emplace_back(range.max - range.min + 1);
  return shape;
}

int64_t granule_of(const Node& node, size_t axis) {
  const int variable = node.program.stages.back().axes[axis];
  for (const te::Stage& stage : node.program.stages) {
    if (std::ranges::count(stage.reduced, variable) > 0)
      return std::max<int64_t>(node.program.extents[variable].most(), 1);
  }
  return node.tile.empty() ? 1 : node.tile[axis];
}

void Demand::add(ValueId node) {
  const Node& reader = *graph_[node].node();
  const te::Program& program = reader.program;
  Region& region = regions_.at(node);
  te::Ranges ranges = te::ranges_of(program.extents);
  for (size_t i = 0; i < region.size(); ++i) {
    const int axis = program.stages.back().axes[i];
    const int64_t granule = granule_of(reader, i);
    region[i] = {region[i].min / granule * granule,
                 std::min(round_up(region[i].max + 1, granule) - 1, ranges[axis].max)};
    ranges[axis] = region[i];
  }

  for (const te::Stage& stage : program.stages) {
    for (const te::Expr& load : te::find_all(stage.body, te::Op::Load)) {
      const ValueId input = reader.inputs[load.id()];
      const Region read = region_read(load, ranges, graph_[input].shape);
      Region& known = regions_.try_emplace(input, read).first->second;
      for (size_t i = 0; i < read.size(); ++i)
        known[i] = {std::min(known[i].min, read[i].min), std::max(known[i].max, read[i].max)};
    }
  }
}

Value crop(const Graph& graph, const Value& value, const Region& region,
           const std::map<ValueId, Piece>& pieces) {
  const Node& node = *value.node();
  if (const std::vector<ValueId> parts = exact_parts(graph, node, region, pieces); !parts.empty()) {
    Value join = join_of(graph, parts, *node.joins_along, node.sources);
    join.order = value.order;
    return join;
  }

  const Shape shape = shape_of(region);
  te::Program program = program_over_values(node);
  te::Substitution from_corner;
  for (size_t i = 0; i < region.size(); ++i) {
    const int axis = program.stages.back().axes[i];
    program.extents[axis] = shape[i];
    from_corner.emplace(axis, te::var(axis) + region[i].min);
  }
  for (te::Stage& stage : program.stages) {
    stage.body = te::rewrite(te::substitute(stage.body, from_corner), [&](const te::Expr& each) {
      if (each.op() == te::Op::Read) return each.with_args(te::as_indices(program.stages[each.id()].axes));
      if (each.op() != te::Op::Load || !pieces.contains(each.id())) return each;
      const Piece& piece = pieces.at(each.id());
      te::Indices at;
      for (size_t i = 0; i < piece.region.size(); ++i) at.push_back(each.arg(i) - piece.region[i].min);
      return te::load(piece.value, each.type(), std::move(at));
    });
  }
  return {value.type, shape, value.order, node_over_operands(te::simplify(std::move(program)), node.sources),
          value.row_axes};
}

}  // namespace sureshot
