#include "passes/inline_scalars.h"

#include <algorithm>

#include "graph/constant.h"
#include "graph/operands.h"
#include "te/simplify.h"

namespace sureshot {

Node inline_scalars(const Graph& graph, const Node& node) {
  if (node.joins_along) return node;
  const auto replace = [&](const te::Expr& load) {
    const Value& value = graph[load.id()];
    const bool scalar = value.constant() != nullptr && element_count(value.shape) == 1;
    // An index from the data must still be checked.
    const bool fixed = std::ranges::all_of(load.args(), [](const te::Expr& index) { return index == 0; });
    return scalar && fixed ? te::Expr(te::Scalar::read(value.type, plain_bytes(value).data())) : load;
  };
  return node_over_operands(te::simplify(rewrite_loads(program_over_values(node), replace)), node.sources);
}

}  // namespace sureshot
