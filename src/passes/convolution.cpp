#include "passes/convolution.h"

#include <algorithm>

#include "graph/operands.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;
using te::var;

Convolution::Element Convolution::element_at(const Expr& in_image, const Expr& in_channel, const Expr& y,
                                             const Expr& x) const {
  const te::Substitution at{{image, in_image}, {channel, in_channel}, {pixel[0], 0},
                            {pixel[1], 0},     {tap[0], y},           {tap[1], x}};
  const auto reach = [&](int axis) { return (program.extents[axis] - 1) * stride + taps; };
  return {y < reach(pixel[0]) && x < reach(pixel[1]) && te::substitute(inside, at), te::substitute(data, at)};
}

std::optional<Convolution> match_convolution(const Graph& graph, ValueId id) {
  const Value& value = graph[id];
  if (value.node() == nullptr || value.order.size() != 4) return std::nullopt;
  Convolution conv{program_over_values(*value.node())};
  const std::vector<te::Stage>& stages = conv.program.stages;
  const te::Stage& sum = stages.front();
  const auto reduces = [](const te::Stage& stage) { return !stage.reduced.empty(); };
  if (sum.reducer != te::Reducer::Sum || sum.reduced.size() != 3 || sum.body.type() != DType::F32 ||
      std::ranges::count_if(stages, reduces) > 1 || stages.back().axes != std::vector{0, 1, 2, 3})
    return std::nullopt;

  const bool is_padded = sum.body.op() == Op::Guard && sum.body.arg(2) == te::constant(DType::F32, 0);
  const Expr& term = is_padded ? sum.body.arg(1) : sum.body;
  if (term.op() != Op::Mul) return std::nullopt;
  const Expr weight = te::without_cast(term.arg(1));
  if (weight.op() != Op::Load || (weight.type() != DType::F32 && !is_half(weight.type())))
    return std::nullopt;
  if (is_padded) conv.inside = sum.body.arg(0);
  conv.data = term.arg(0);
  conv.weights = weight.id();
  conv.image = value.order[0];
  conv.pixel = {value.order[1], value.order[2]};
  conv.filter = value.order[3];
  conv.channel = sum.reduced[0];
  conv.tap = {sum.reduced[1], sum.reduced[2]};
  conv.taps = conv.program.extents[conv.tap[0]].most();

  const Value& weights = graph[conv.weights];
  const std::span<const Expr> indices = weight.args();
  if (weights.constant() == nullptr || indices.size() != 4 || conv.program.extents[conv.tap[1]] != conv.taps)
    return std::nullopt;
  const std::array variables{conv.filter, conv.channel, conv.tap[0], conv.tap[1]};
  for (size_t i = 0; i < variables.size(); ++i) {
    const auto axis = std::ranges::find(indices, var(variables.at(i))) - indices.begin();
    if (axis == 4 || weights.shape[axis] != conv.program.extents[variables.at(i)]) return std::nullopt;
    conv.weight_strides.at(i) = row_major_strides(weights.shape)[axis].value();
  }

  const te::Ranges ranges = te::ranges_of(conv.program.extents);
  const auto slides = [&](const Expr& expr) {
    te::Substitution slid;
    for (const int side : {0, 1}) {
      slid[conv.pixel.at(side)] = 0;
      slid[conv.tap.at(side)] = var(conv.pixel.at(side)) * conv.stride + var(conv.tap.at(side));
    }
    return !te::depends_on(expr, conv.filter) &&
           te::simplify(te::substitute(expr, slid), ranges) == te::simplify(expr, ranges);
  };
  for (; conv.stride < conv.taps; ++conv.stride) {
    if (slides(conv.data) && slides(conv.inside)) return conv;
  }
  return std::nullopt;
}

}  // namespace sureshot
