#include "passes/fold_constants.h"

#include <algorithm>
#include <cstring>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/prune.h"
#include "support/error.h"
#include "support/text.h"
#include "te/simplify.h"

namespace sureshot {
namespace {

constexpr int64_t kMostInterpretedSteps = int64_t{1} << 25;
constexpr int64_t kMostFilledElements = int64_t{1} << 28;

Node inline_scalars(const Graph& graph, const Node& node) {
  const auto replace = [&](const te::Expr& load) {
    const Value& value = graph[load.id()];
    const bool scalar = value.constant() != nullptr && element_count(value.shape) == 1;
    // An index from the data must still be checked.
    const bool fixed = std::ranges::all_of(load.args(), [](const te::Expr& index) { return index == 0; });
    return scalar && fixed ? te::Expr(te::Scalar::read(value.type, plain_bytes(value).data())) : load;
  };
  return node_over_operands(te::simplify(rewrite_loads(program_over_values(node), replace)), node.sources);
}

Constant filled(const te::Scalar& element, int64_t count) {
  const size_t size = size_of(element.type);
  std::vector<std::byte> bytes(count * size);
  element.write(bytes.data());
  for (size_t done = size; done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
  return {Bytes(std::move(bytes))};
}

std::optional<Constant> fold(const Graph& graph, const Node& node) {
  const te::Stage& stage = node.program.stages.back();
  const Dim steps = node.program.steps_of(stage);
  const auto is_known = [&](ValueId input) { return graph[input].constant() != nullptr; };
  if (!steps.is_constant() || !std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  if (stage.body.op() == te::Op::Const && stage.reduced.empty() && steps.value() <= kMostFilledElements) {
    return filled(stage.body.value(), steps.value());
  }
  if (steps.value() > kMostInterpretedSteps) return std::nullopt;
  try {
    return evaluate(graph, node);
  } catch (const UserError& error) {
    refuse("{}: node {}: {}", graph.name, in_quotes(node.sources.at(node.sources.size() - 1)), error.what());
  }
}

}  // namespace

Graph fold_constants(Graph graph) {
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr) continue;
    if (!node->joins_along) *node = inline_scalars(graph, *node);
    if (std::optional<Constant> constant = fold(graph, *node)) {
      value.definition = std::move(*constant);
      value.order.clear();
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
