#include "passes/store_halves.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/constant.h"
#include "graph/operands.h"
#include "passes/whole_numbers.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

constexpr double kLargestHalf = 65504;
constexpr double kLeastNormalHalf = 1.0 / (1 << 14);

/// Whether its largest element neither overflows nor loses its digits.
bool fits_half(const Value& constant) {
  const Bytes bytes = plain_bytes(constant);
  float largest = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, bytes.data() + offset, sizeof element);
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest == 0 || (largest >= kLeastNormalHalf && largest <= kLargestHalf);
}

bool has_node(const Node& node, const std::function<bool(const Expr&)>& matches) {
  bool found = false;
  for (const te::Stage& stage : node.program.stages)
    te::visit(stage.body, [&](const Expr& each) { found = found || matches(each); });
  return found;
}

bool has_reducer(const Node& node, te::Reducer reducer) {
  return std::ranges::count(node.program.stages, reducer, &te::Stage::reducer) > 0;
}

bool is_map(const Node& node) {
  return std::ranges::all_of(node.program.stages,
                             [](const te::Stage& stage) { return stage.reduced.empty(); });
}

bool is_integer(DType type) { return !is_float(type) && type != DType::Bool; }

/// Whether an expression brings in numbers that half may not hold: a mask's, or integers.
bool is_wide(const Expr& expr) {
  if (expr.op() == Op::Const)
    return std::isfinite(expr.value().real) && std::abs(expr.value().real) > kLargestHalf;
  return expr.op() == Op::Cast && is_float(expr.type()) && is_integer(expr.arg(0).type());
}

/// A softmax's scores may be masked all along a row, and what becomes an integer has to be exact.
bool needs_exact_operands(const Node& node) {
  const bool is_softmax =
      has_reducer(node, te::Reducer::Max) && has_node(node, [](const Expr& e) { return e.op() == Op::Exp; });
  return is_softmax || has_node(node, [](const Expr& e) {
           return e.op() == Op::Cast && is_integer(e.type()) && is_float(e.arg(0).type());
         });
}

/// The constants that are factors in a sum, or tables that the data indexes, and have more than one axis.
std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> is_weight(graph.size());
  for (const Value& value : graph.values) {
    if (value.node() == nullptr) continue;
    for (const te::Stage& stage : program_over_values(*value.node()).stages) {
      for (const Expr& load : te::find_all(stage.body, Op::Load)) {
        const Value& source = graph[load.id()];
        const bool is_factor =
            stage.reducer == te::Reducer::Sum &&
            std::ranges::any_of(te::find_all(stage.body, Op::Mul), [&](const Expr& product) {
              return std::ranges::count(product.args(), load) > 0;
            });
        const bool is_table = te::find_all(load, Op::Load).size() > 1;
        const auto axes = std::ranges::count_if(source.shape, [](const Dim& extent) { return extent != 1; });
        if (source.constant() != nullptr && axes > 1 && (is_factor || is_table)) is_weight[load.id()] = true;
      }
    }
  }
  return is_weight;
}

std::vector<bool> choose_halves(const Graph& graph) {
  std::vector<bool> is_half = find_weights(graph);
  const WholeNumbers whole(graph);
  std::vector<bool> wide(graph.size());  // it may hold numbers that half does not; maps pass that on
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    const Node* node = value.node();
    if (value.constant() != nullptr) wide[id] = value.type == DType::F32 && !fits_half(value);
    if (node != nullptr && is_map(*node))
      wide[id] = has_node(*node, is_wide) ||
                 std::ranges::any_of(node->inputs, [&](ValueId input) { return bool(wide[input]); });
    if (node != nullptr && whole.is_whole(id)) wide[id] = true;
    is_half[id] = value.type == DType::F32 && !wide[id] && (node != nullptr || is_half[id]);
    if (node == nullptr || !needs_exact_operands(*node)) continue;
    for (const ValueId input : node->inputs) is_half[input] = false;
  }
  for (const Port& port : graph.outputs) is_half[port.value] = false;

  // A concatenation and its parts share memory, so they share a type.
  for (bool changed = true; std::exchange(changed, false);) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      const Node* node = graph[id].node();
      if (node == nullptr || !node->joins_along) continue;
      for (const ValueId part : node->inputs) {
        if (is_half[part] == is_half[id]) continue;
        is_half[part] = is_half[id] = false;
        changed = true;
      }
    }
  }
  return is_half;
}

void round_result(te::Program& program) {
  te::Stage& last = program.stages.back();
  if (last.reducer == te::Reducer::None) {
    last.body = te::cast(DType::F16, last.body);
    return;
  }
  const te::Expr total =
      te::read(static_cast<int>(program.stages.size()) - 1, DType::F32, te::as_indices(last.axes));
  program.stages.push_back({last.axes, {}, te::Reducer::None, te::cast(DType::F16, total)});
}

}  // namespace

Graph store_halves(Graph graph) {
  const std::vector<bool> is_half = choose_halves(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    Value& value = graph[id];
    if (is_half[id]) value.type = DType::F16;
    if (auto* constant = std::get_if<Constant>(&value.definition); constant != nullptr && is_half[id])
      constant->stored = constant->stored.value_or(DType::F32);

    Node* node = value.node();
    if (node == nullptr) continue;
    node->program = rewrite_loads(std::move(node->program), [&](const te::Expr& load) {
      if (!is_half[node->inputs[load.id()]]) return load;
      return te::cast(DType::F32, te::load(load.id(), DType::F16, {load.args().begin(), load.args().end()}));
    });
    if (is_half[id]) round_result(node->program);
  }
  return graph;
}

}  // namespace sureshot
