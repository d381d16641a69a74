#include "passes/products.h"

#include <algorithm>
#include <numeric>

#include "graph/operands.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {

using te::Expr;
using te::Op;

Expr Product::body_with(const Expr& load, const Expr& replacement) const {
  return te::rewrite(program.stages.back().body,
                     [&](const Expr& node) { return node == load ? replacement : node; });
}

std::optional<Product> match_product(const Graph& graph, ValueId id) {
  const Node* node = graph[id].node();
  if (node == nullptr || node->inputs.size() != 2 || node->program.stages.back().reducer != te::Reducer::Sum)
    return std::nullopt;
  const te::Program program = program_over_values(*node);
  const te::Stage& stage = program.stages.back();
  const Expr& term = stage.body.op() == Op::Guard ? stage.body.arg(1) : stage.body;
  if (term.op() != Op::Mul || te::find_all(stage.body, Op::Load).size() != 2) return std::nullopt;

  for (const int side : {1, 0}) {
    const Expr& weights = term.arg(side);
    const Expr& data = term.arg(1 - side);
    if (weights.op() != Op::Load || data.op() != Op::Load || graph[weights.id()].constant() == nullptr)
      continue;
    std::vector<int> columns = stage.axes;
    std::erase_if(columns, [&](int axis) { return !te::depends_on(weights, axis); });
    if (columns.size() != 1) continue;

    // The column must be one whole index of the weights, and appear nowhere else.
    const int column = columns.front();
    te::Indices at(weights.args().begin(), weights.args().end());
    const int axis = static_cast<int>(std::ranges::find(at, te::var(column)) - at.begin());
    if (axis == at.size() || graph[weights.id()].shape[axis] != program.extents[column]) continue;
    at[axis] = 0;
    const Product product{program, data, weights, column};
    if (!te::depends_on(product.body_with(weights, weights.with_args(at)), column)) return product;
  }
  return std::nullopt;
}

void make_view(Graph& graph, ValueId id, ValueId whole, te::Indices at) {
  Value& value = graph[id];
  te::Stage stage{std::vector<int>(value.shape.size()),
                  {},
                  te::Reducer::None,
                  te::load(whole, value.type, std::move(at))};
  std::iota(stage.axes.begin(), stage.axes.end(), 0);
  value.definition = node_over_operands(te::simplify({value.shape, {stage}}), value.node()->sources);
}

std::vector<std::string> sources_of(const Graph& graph, const std::vector<ValueId>& nodes) {
  std::vector<std::string> sources;
  for (const ValueId id : nodes) std::ranges::copy(graph[id].node()->sources, std::back_inserter(sources));
  return sources;
}

}  // namespace sureshot
