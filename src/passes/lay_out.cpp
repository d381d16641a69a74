#include "passes/lay_out.h"

#include <algorithm>
#include <numeric>

#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// The load that matters most: that of the largest input, and of a computed one among equals.
std::optional<te::Expr> leading_load(const Graph& graph, const Node& node) {
  std::optional<te::Expr> best;
  std::pair<int64_t, bool> best_weight{0, false};
  for (const te::Expr& load : te::find_all(node.program.stages.back().body, te::Op::Load)) {
    const Value& value = graph[node.inputs[load.id()]];
    const std::pair weight(element_count(value.shape).planned(), value.node() != nullptr);
    if (value.constant() == nullptr && weight > best_weight)
      std::tie(best, best_weight) = std::pair(load, weight);
  }
  return best;
}

/// How far an address moves for a step along one axis, with the others at 0; zero if that is unknown.
int64_t first_stride(const te::Expr& address, int axis, const Shape& extents) {
  const int64_t steps = std::max(extents[axis].planned(), std::min<int64_t>(extents[axis].most(), 2)) - 1;
  te::Substitution start;
  for (int other = 0; other < extents.size(); ++other) start.emplace(other, 0);
  te::Substitution moved = start;

  // An axis that repeats its input, as in an upsampling, may need more than one step to move at all.
  for (const int64_t step : {std::min<int64_t>(steps, 1), steps}) {
    moved[axis] = step;
    const te::Expr distance =
        te::simplify(te::substitute(address, moved) - te::substitute(address, start), {});
    if (const int64_t known = te::as_dim(distance).value_or(0).planned(); known != 0)
      return std::max<int64_t>(std::abs(known) / step, 1);
  }
  return 0;
}

/// Takes an index from a table to move as the table's first index does, as in a resize.
te::Expr without_tables(const te::Expr& address) {
  return te::rewrite(address, [](const te::Expr& node) {
    if (node.op() == te::Op::Checked) return node.arg(0);
    return node.op() == te::Op::Load && node.type() == DType::I64 && !node.args().empty() ? node.arg(0)
                                                                                          : node;
  });
}

std::vector<int> follow_input(const Graph& graph, const Value& value) {
  std::vector<int> order(value.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const Node& node = *value.node();
  const std::optional<te::Expr> load = leading_load(graph, node);
  if (!load) return order;

  // The axes that move through the input are sorted by their strides there; the others keep their places.
  const te::Expr address =
      without_tables(operand_in_order(graph[node.inputs[load->id()]]).address(load->args()));
  std::vector<int64_t> strides;
  for (const int axis : order) strides.push_back(first_stride(address, axis, node.program.extents));
  std::vector<int> moving;
  std::ranges::copy_if(order, std::back_inserter(moving), [&](int axis) { return strides[axis] != 0; });
  std::ranges::stable_sort(moving, std::greater(), [&](int axis) { return strides[axis]; });
  auto next = moving.begin();
  for (int& axis : order) {
    if (strides[axis] != 0) axis = *next++;
  }
  return order;
}

}  // namespace

Graph lay_out(Graph graph) {
  for (Value& value : graph.values) {
    if (value.node() != nullptr && value.order.empty()) value.order = follow_input(graph, value);
  }
  return graph;
}

}  // namespace sureshot
