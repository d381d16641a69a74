#include "passes/signs.h"

#include <algorithm>
#include <unordered_set>

#include "graph/operands.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

bool is_never_negative(const Expr& expr, const std::vector<bool>& values, const std::vector<bool>& stages) {
  std::unordered_set<Expr> found;
  const auto is_found = [&](const Expr& arg) { return found.contains(arg); };
  const auto holds = [&](const Expr& node) -> bool {
    switch (node.op()) {
      case Op::Const: return node.value().real >= 0;
      case Op::Load: return node.id() < values.size() && values[node.id()];
      case Op::Read: return stages[node.id()];
      case Op::Abs:
      case Op::Exp:
      case Op::Sigmoid: return true;
      case Op::Max: return std::ranges::any_of(node.args(), is_found);
      case Op::Add:
      case Op::Mul:
      case Op::Div:
      case Op::Min: return std::ranges::all_of(node.args(), is_found);
      case Op::Select:
      case Op::Guard: return std::ranges::all_of(node.args().subspan(1), is_found);
      default: return false;
    }
  };
  te::visit(expr, [&](const Expr& node) {
    if (is_float(node.type()) && holds(node)) found.insert(node);
  });
  return is_found(expr);
}

}  // namespace

std::vector<bool> find_never_negative(const Graph& graph) {
  std::vector<bool> values(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].node() == nullptr) continue;
    std::vector<bool> stages;
    for (const te::Stage& stage : program_over_values(*graph[id].node()).stages) {
      // A pool's padding is no element of its result.
      const bool is_padded = stage.reducer == te::Reducer::Max && stage.body.op() == Op::Guard &&
                             stage.body.arg(2) == te::identity_of(stage.reducer, stage.body.type());
      stages.push_back(is_never_negative(is_padded ? stage.body.arg(1) : stage.body, values, stages));
    }
    values[id] = stages.back();
  }
  return values;
}

bool is_never_negative(const Expr& expr, const std::vector<bool>& values) {
  return is_never_negative(expr, values, {});
}

}  // namespace sureshot
