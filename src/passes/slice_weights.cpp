#include "passes/slice_weights.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "graph/constant.h"
#include "graph/operands.h"
#include "passes/cut_strips.h"
#include "passes/lifetimes.h"
#include "passes/prune.h"
#include "passes/regions.h"
#include "support/arithmetic.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

/// Slices begin on multiples of this, so that they are aligned and fill their tiles.
constexpr int64_t kGranule = 32;

/// Whether a load's first index comes from the data, and the load can be a node of its own.
bool is_lookup(const te::Stage& stage, const Expr& load) {
  return !load.args().empty() && !te::find_all(load.arg(0), te::Op::Load).empty() &&
         te::find_all(load, te::Op::Read).empty() && !te::is_guarded(stage.body, load);
}

/// Adds a node for each slice of the table. Each passes on what those before it have found.
Expr look_up_in_slices(Graph& graph, const te::Program& reader, const std::vector<std::string>& sources,
                       const Expr& load, int64_t most_bytes) {
  const std::set<int> used = te::variables_in(load);
  const std::vector<int> outer_axes(used.begin(), used.end());
  std::vector<int> axes(outer_axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  const Shape shape = reader.extents_of(outer_axes);
  const Expr own = te::substitute(load, te::pair_up(outer_axes, te::as_indices(axes)));

  const int64_t rows = graph[load.id()].shape.front().value();
  const int64_t slice = round_up(ceil_div(rows, ceil_div(bytes_of(graph[load.id()]), most_bytes)), kGranule);
  ValueId found = 0;
  for (int64_t begin = 0; begin < rows; begin += slice) {
    te::Indices at(own.args().begin(), own.args().end());
    at.front() = clamp(own.arg(0), begin, std::min(begin + slice, rows) - 1);
    Expr body = own.with_args(at);
    if (begin > 0)
      body = select(own.arg(0) < begin, te::load(found, load.type(), te::as_indices(axes)), body);
    found = graph.add({load.type(), shape, axes,
                       node_over_operands(te::simplify({shape, {{.axes = axes, .body = body}}}), sources)});
  }
  return te::load(found, load.type(), te::as_indices(outer_axes));
}

void slice_tables(Graph& graph, ValueId id, int64_t most_bytes) {
  const Node node = *graph[id].node();
  const auto is_large = [&](ValueId value) {
    return graph[value].constant() != nullptr && bytes_of(graph[value]) > most_bytes;
  };
  if (std::ranges::none_of(node.inputs, is_large)) return;

  te::Program program = program_over_values(node);
  std::unordered_map<Expr, Expr> sliced;
  for (te::Stage& stage : program.stages) {
    stage.body = te::rewrite(stage.body, [&](const Expr& each) {
      if (each.op() != te::Op::Load || !is_large(each.id()) || !is_lookup(stage, each)) return each;
      if (!sliced.contains(each))
        sliced.emplace(each, look_up_in_slices(graph, program, node.sources, each, most_bytes));
      return sliced.at(each);
    });
  }
  graph[id].definition = node_over_operands(std::move(program), node.sources);
}

/// Those that it takes to compute a region.
int64_t weight_bytes(const Graph& graph, ValueId id, const Region& region) {
  Demand demand(graph, id, region);
  demand.add(id);
  int64_t bytes = 0;
  for (const ValueId input : graph[id].node()->inputs) {
    if (graph[input].constant() != nullptr && demand.has(input))
      bytes += element_count(shape_of(demand.of(input))).value() * size_of(graph[input].type);
  }
  return bytes;
}

void slice_result(Graph& graph, ValueId id, int64_t most_bytes, const CropConstant& crop_constant) {
  const Region all = whole(graph[id].shape);
  const int64_t total = weight_bytes(graph, id, all);
  if (total <= most_bytes || !is_fixed(graph, *graph[id].node())) return;

  std::vector<int64_t> best;
  int64_t least = total * 3 / 4;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    std::vector<int64_t> slice = values_of(graph[id].shape);
    const int64_t size = ceil_div(slice[axis], ceil_div(total, most_bytes));
    slice[axis] = size > kGranule ? size / kGranule * kGranule : size;
    const int64_t bytes = weight_bytes(graph, id, whole(Shape(slice.begin(), slice.end())));
    if (bytes < least) std::tie(least, best) = std::tie(bytes, slice);
  }
  if (!best.empty()) cut_node(graph, id, best, crop_constant);
}

}  // namespace

Graph slice_weights(Graph graph, int64_t most_bytes) {
  std::map<std::pair<ValueId, Region>, ValueId> parts;  // nodes that share weights share their slices
  const CropConstant part_of = [&](ValueId constant, const Region& region) {
    if (region == whole(graph[constant].shape)) return constant;
    if (!graph[constant].constant()->is_dense())
      graph[constant].definition = Constant{plain_bytes(graph[constant], Held::Long)};
    const auto [part, is_new] = parts.try_emplace({constant, region});
    if (is_new) part->second = graph.add(crop_constant(graph[constant], region));
    return part->second;
  };
  for (ValueId id = 0, end = graph.size(); id < end; ++id) {
    if (graph[id].node() == nullptr || graph[id].node()->joins_along || element_count(graph[id].shape) == 0)
      continue;
    slice_tables(graph, id, most_bytes);
    slice_result(graph, id, most_bytes, part_of);
  }
  return prune(std::move(graph));
}

int64_t slice_bytes_for(const Graph& graph) {
  int64_t total = 0;
  for (const Value& value : graph.values) total += value.constant() != nullptr ? bytes_of(value) : 0;
  return std::clamp<int64_t>(total / 32, 256 << 10, 32 << 20);
}

}  // namespace sureshot
