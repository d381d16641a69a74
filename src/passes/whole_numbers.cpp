#include "passes/whole_numbers.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

bool is_whole_number(double number) { return number == std::floor(number); }

/// Reads the elements where they lie, as a large table that had to be widened first would not be worth it.
bool has_whole_elements(const Value& value) {
  const Constant& constant = *value.constant();
  if (constant.scale || constant.recipe) return false;
  if (constant.join) return std::ranges::all_of(constant.join->parts, has_whole_elements);
  const DType type = constant.stored.value_or(value.type);
  for (size_t i = 0; is_float(type) && i < constant.bytes.size(); i += size_of(type)) {
    if (!is_whole_number(te::Scalar::read(type, constant.bytes.data() + i).real)) return false;
  }
  return true;
}

/// The loads and reads that must be whole for `root` to be so. Nothing if that would not be enough.
std::optional<std::vector<Expr>> whole_if(const Expr& root) {
  std::vector<Expr> leaves;
  std::unordered_set<Expr> seen;
  for (std::vector<Expr> pending{root}; !pending.empty();) {
    const Expr expr = pending.back();
    pending.pop_back();
    if (!is_float(expr.type()) || !seen.insert(expr).second) continue;
    switch (expr.op()) {
      case Op::Const:
        if (!is_whole_number(expr.value().real)) return std::nullopt;
        break;
      case Op::Floor:
      case Op::Ceil:
      case Op::Round:
      case Op::Local:  // as whole as all that is assigned
      case Op::Result: break;
      case Op::Load:
      case Op::Read: leaves.push_back(expr); break;
      case Op::Cast:
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Min:
      case Op::Max:
      case Op::Neg:
      case Op::Abs:
      case Op::Assign:
      case Op::Sequence:
      case Op::Branch:
      case Op::Repeat:
      case Op::Spread:
      case Op::Select:
      case Op::Guard: pending.insert(pending.end(), expr.args().begin(), expr.args().end()); break;
      default: return std::nullopt;
    }
  }
  return leaves;
}

}  // namespace

/// A variable counts as whole until something that is not is found to be assigned to it.
WholeNumbers::WholeNumbers(const Graph& graph) : is_whole_(graph.size()), has_exact_sum_(graph.size()) {
  for (ValueId id = 0; id < graph.size(); ++id) is_whole_[id] = graph[id].is_variable();
  for (bool changed = true; std::exchange(changed, false);) {
    judge_nodes(graph);
    for (const Port& port : graph.outputs) {
      const std::optional<ValueId> variable = port.effect ? port.effect->variable : std::nullopt;
      const Value& value = graph[port.value];
      if (!variable || !is_whole_[*variable] || !is_float(value.type)) continue;
      if (value.constant() != nullptr ? has_whole_elements(value) : is_whole(port.value)) continue;
      is_whole_[*variable] = false;
      changed = true;
    }
  }
}

void WholeNumbers::judge_nodes(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    if (node == nullptr) continue;

    std::vector<bool> stage_is_whole;
    const auto source = [&](const Expr& load) -> const Value& { return graph[node->inputs[load.id()]]; };
    const auto is_constant = [&](const Expr& leaf) {
      return leaf.op() == Op::Load && source(leaf).constant() != nullptr;
    };
    const auto is_whole_leaf = [&](const Expr& leaf) -> bool {
      if (is_constant(leaf)) return has_whole_elements(source(leaf));
      return leaf.op() == Op::Read ? stage_is_whole[leaf.id()] : is_whole_[node->inputs[leaf.id()]];
    };
    for (const te::Stage& stage : node->program.stages) {
      std::optional<std::vector<Expr>> leaves = whole_if(stage.body);
      // Weights are read only if all else is whole, which it seldom is.
      if (leaves) std::ranges::partition(*leaves, std::not_fn(is_constant));
      stage_is_whole.push_back(leaves && std::ranges::all_of(*leaves, is_whole_leaf));
    }
    is_whole_[id] = stage_is_whole.back();
    has_exact_sum_[id] = stage_is_whole.front() && node->program.stages.front().reducer == te::Reducer::Sum;
  }
}

}  // namespace sureshot
