#include "passes/convolution.h"

#include <algorithm>

#include "graph/operands.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;
using te::var;

Convolution::Element Convolution::element_at(const Expr& image, const Expr& in_channel, const Expr& y,
                                             const Expr& x) const {
  const te::Substitution at{{0, image}, {channel, in_channel}, {2, 0}, {3, 0}, {tap[0], y}, {tap[1], x}};
  const auto reach = [&](int axis) { return (program.extents[axis] - 1) * stride + taps; };
  return {y < reach(2) && x < reach(3) && te::substitute(inside, at), te::substitute(data, at)};
}

std::optional<Convolution> match_convolution(const Graph& graph, ValueId id) {
  const Value& value = graph[id];
  if (value.node() == nullptr || value.order != std::vector{0, 2, 3, 1}) return std::nullopt;
  Convolution conv{program_over_values(*value.node())};
  const std::vector<te::Stage>& stages = conv.program.stages;
  const te::Stage& sum = stages.front();
  const auto reduces = [](const te::Stage& stage) { return !stage.reduced.empty(); };
  if (sum.reducer != te::Reducer::Sum || sum.reduced.size() != 3 || sum.body.type() != DType::F32 ||
      std::ranges::count_if(stages, reduces) > 1 || stages.back().axes != std::vector{0, 1, 2, 3})
    return std::nullopt;

  const bool is_padded = sum.body.op() == Op::Guard && sum.body.arg(2) == te::constant(DType::F32, 0);
  const Expr& term = is_padded ? sum.body.arg(1) : sum.body;
  if (term.op() != Op::Mul || term.arg(1).op() != Op::Load) return std::nullopt;
  if (is_padded) conv.inside = sum.body.arg(0);
  conv.data = term.arg(0);
  conv.weights = term.arg(1).id();
  conv.channel = sum.reduced[0];
  conv.tap = {sum.reduced[1], sum.reduced[2]};
  conv.taps = conv.program.extents[conv.tap[0]].value();

  const std::array filter{1, conv.channel, conv.tap[0], conv.tap[1]};
  const Value& weights = graph[conv.weights];
  if (weights.constant() == nullptr || !std::ranges::equal(term.arg(1).args(), te::as_indices(filter)) ||
      weights.shape != conv.program.extents_of(filter) || weights.shape[3] != conv.taps)
    return std::nullopt;

  const te::Ranges ranges = te::ranges_of(conv.program.extents);
  const auto slides = [&](const Expr& expr) {
    const te::Substitution slid{{2, 0},
                                {3, 0},
                                {conv.tap[0], var(2) * conv.stride + var(conv.tap[0])},
                                {conv.tap[1], var(3) * conv.stride + var(conv.tap[1])}};
    return !te::depends_on(expr, 1) &&
           te::simplify(te::substitute(expr, slid), ranges) == te::simplify(expr, ranges);
  };
  for (; conv.stride < conv.taps; ++conv.stride) {
    if (slides(conv.data) && slides(conv.inside)) return conv;
  }
  return std::nullopt;
}

}  // namespace sureshot
