#include "passes/pool_early.h"

#include <algorithm>

#include "graph/operands.h"
#include "passes/prune.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

/// A sum, and perhaps an epilogue as a second stage.
bool is_one_sum(const te::Program& program) {
  const std::vector<te::Stage>& stages = program.stages;
  return stages.front().reducer == te::Reducer::Sum && !stages.front().reduced.empty() &&
         (stages.size() == 1 || (stages.size() == 2 && stages.back().reduced.empty()));
}

/// `result[..., filter] = sum over channel of data[..., channel] * weights[filter, channel] + bias[filter]`
struct Mix {
  te::Program program;
  Expr data;
  Expr weights;
  std::optional<Expr> bias;
  int filter = 0;
  int channel = 0;
};

std::optional<Mix> match_mix(const Graph& graph, ValueId id) {
  if (graph[id].node() == nullptr) return std::nullopt;
  Mix mix{program_over_values(*graph[id].node())};
  const te::Stage& sum = mix.program.stages.front();
  if (!is_one_sum(mix.program) || sum.body.op() != Op::Mul || sum.body.type() != DType::F32)
    return std::nullopt;
  mix.data = sum.body.arg(0);
  mix.weights = sum.body.arg(1);
  const std::set<int> axes = te::variables_in(mix.weights);
  if (mix.weights.op() != Op::Load || axes.size() != 2) return std::nullopt;
  mix.filter = *axes.begin();
  mix.channel = *axes.rbegin();
  if (mix.filter >= graph[id].shape.size() || te::depends_on(mix.data, mix.filter) ||
      std::ranges::count(sum.reduced, mix.channel) == 0 ||
      element_count(mix.program.extents_of(sum.reduced)) != mix.program.extents[mix.channel])
    return std::nullopt;
  if (mix.program.stages.size() == 1) return mix;

  const Expr& epilogue = mix.program.stages.back().body;
  if (epilogue.op() != Op::Add || epilogue.arg(0).op() != Op::Read || epilogue.arg(1).op() != Op::Load ||
      te::variables_in(epilogue.arg(1)) != std::set{mix.filter})
    return std::nullopt;
  mix.bias = epilogue.arg(1);
  return mix;
}

void swap(Graph& graph, ValueId id, te::Program pool, const Mix& mix) {
  const Value result = graph[id];
  const te::Stage sum = pool.stages.front();
  const Expr& filter = sum.body.arg(mix.filter);
  const std::vector<int> axes = pool.stages.back().axes;
  const auto has_filter = [&](const Expr& index) { return te::depends_on(index, filter.id()); };
  const Value& product = graph[sum.body.id()];
  const auto loads_product = [&](const Expr& load) { return load.id() == sum.body.id(); };
  if (filter.op() != Op::Var || filter.id() >= axes.size() ||
      std::ranges::count_if(sum.body.args(), has_filter) != 1 ||
      std::ranges::min(sum.reduced) < axes.size() || te::find_all(sum.body, Op::Load).size() != 1 ||
      (pool.stages.size() > 1 &&
       std::ranges::any_of(te::find_all(pool.stages.back().body, Op::Load), loads_product)) ||
      2 * element_count(result.shape).typical() > element_count(product.shape).typical())
    return;
  std::vector<std::string> sources = product.node()->sources;
  std::ranges::copy(result.node()->sources, std::back_inserter(sources));

  // The pool, with channels in the filters' place.
  te::Substitution at = te::pair_up(mix.program.stages.back().axes, sum.body.args());
  at[mix.channel] = filter;
  te::Program early{pool.extents, {{axes, sum.reduced, te::Reducer::Sum, te::substitute(mix.data, at)}}};
  early.extents[filter.id()] = mix.program.extents[mix.channel];
  const ValueId pooled =
      graph.add({DType::F32, early.shape(), result.order, node_over_operands(te::simplify(early), sources)});

  const Expr taps = te::cast(DType::F32, element_count(pool.extents_of(sum.reduced)));
  const int channel = static_cast<int>(axes.size());
  pool.extents.resize(channel);
  pool.extents.push_back(mix.program.extents[mix.channel]);
  te::Indices from = te::as_indices(axes);
  from[filter.id()] = te::var(channel);
  at = {{mix.filter, filter}, {mix.channel, te::var(channel)}};
  pool.stages.front() = {sum.axes,
                         {channel},
                         te::Reducer::Sum,
                         te::load(pooled, DType::F32, from) * te::substitute(mix.weights, at)};
  if (mix.bias) {
    if (pool.stages.size() == 1)
      pool.stages.push_back({axes, {}, te::Reducer::None, te::read(0, DType::F32, te::as_indices(axes))});
    pool.stages.back().body = te::rewrite(pool.stages.back().body, [&](const Expr& node) {
      return node.op() == Op::Read ? node + te::substitute(*mix.bias, at) * taps : node;
    });
  }
  graph[id].definition = node_over_operands(te::simplify(std::move(pool)), sources);
}

}  // namespace

Graph pool_early(Graph graph) {
  const std::vector<int> readers = count_readers(graph);
  for (ValueId id = 0; id < readers.size(); ++id) {
    if (graph[id].node() == nullptr || graph[id].type != DType::F32) continue;
    const te::Program pool = program_over_values(*graph[id].node());
    const Expr& load = pool.stages.front().body;
    if (!is_one_sum(pool) || load.op() != Op::Load || readers[load.id()] != 1) continue;
    if (const std::optional<Mix> mix = match_mix(graph, load.id())) swap(graph, id, pool, *mix);
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
