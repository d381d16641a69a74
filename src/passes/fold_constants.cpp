#include "passes/fold_constants.h"

#include <algorithm>
#include <cstring>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/prune.h"
#include "support/error.h"
#include "support/text.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// What would take more is left to each run.
constexpr int64_t kMostInterpretedSteps = int64_t{1} << 25;
constexpr int64_t kMostStepsInAll = int64_t{1} << 27;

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
  return {make_bytes(count * size, Held::Long, [&](std::span<std::byte> bytes) {
    if (!bytes.empty()) element.write(bytes.data());
    for (size_t done = size; done < bytes.size(); done *= 2)
      std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  })};
}

/// A cast or a scaling of weights, which is noted now and done as they are packed.
std::optional<Constant> fold_lazily(const Graph& graph, const Node& node) {
  constexpr int64_t kFewestWeights = 4096;
  const te::Program program = program_over_values(node);
  const te::Stage& stage = program.stages.back();
  const te::Expr& body = stage.body;
  if (stage.reducer != te::Reducer::None || body.args().empty() || body.arg(0).op() != te::Op::Load)
    return std::nullopt;
  const Value& weights = graph[body.arg(0).id()];
  if (!is_elementwise(program, body.arg(0), weights) || element_count(weights.shape).value() < kFewestWeights)
    return std::nullopt;

  Constant constant = *weights.constant();
  const bool is_exact = body.type() == DType::F32 || body.type() == DType::I32;
  if (body.op() == te::Op::Cast && is_exact && size_of(weights.type) <= 2) {
    constant.stored = weights.type;
    return constant;
  }
  if (body.op() != te::Op::Mul || body.type() != DType::F32 || constant.scale) return std::nullopt;
  const std::set<int> axes = te::variables_in(body.arg(1));
  if (axes.size() > 1) return std::nullopt;
  const int axis = axes.empty() ? 0 : *axes.begin();
  constant.scale = {axis, evaluate_along(graph, program.extents, axis, body.arg(1))};
  return constant;
}

/// Whether a node turns many weights that are packed in bytes, with their scales, into floats.
bool decodes_weights(const Graph& graph, const Node& node) {
  constexpr int64_t kMostDecoded = 1 << 16;  // 256 KiB of floats, and some 20 ms in the interpreter
  const te::Stage& stage = node.program.stages.back();
  const auto is_bytes = [&](ValueId input) { return graph[input].type == DType::U8; };
  return stage.reducer == te::Reducer::None && is_float(stage.body.type()) && node.inputs.size() > 1 &&
         std::ranges::any_of(node.inputs, is_bytes) && node.program.steps_of(stage).value() > kMostDecoded;
}

std::optional<Constant> fold(const Graph& graph, const Node& node, int64_t& steps_left) {
  const te::Stage& stage = node.program.stages.back();
  const Dim steps = node.program.steps_of(stage);
  const auto is_known = [&](ValueId input) { return graph[input].constant() != nullptr; };
  if (!te::is_fixed(node.program) || !std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  if (decodes_weights(graph, node)) return std::nullopt;
  if (stage.body.op() == te::Op::Const && stage.reduced.empty() && steps.value() <= steps_left) {
    steps_left -= steps.value();
    return filled(stage.body.value(), steps.value());
  }
  try {
    if (std::optional<Constant> lazy = fold_lazily(graph, node)) return lazy;
    if (steps.value() > std::min(kMostInterpretedSteps, steps_left)) return std::nullopt;
    steps_left -= steps.value();
    return evaluate(graph, node);
  } catch (const UserError& error) {
    refuse("{}: node {}: {}", graph.origin.name, in_quotes(node.sources.at(node.sources.size() - 1)),
           error.what());
  }
}

}  // namespace

Graph fold_constants(Graph graph) {
  int64_t steps_left = kMostStepsInAll;
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr) continue;
    if (!node->joins_along) *node = inline_scalars(graph, *node);
    if (std::optional<Constant> constant = fold(graph, *node, steps_left)) {
      value.definition = std::move(*constant);
      value.order.clear();
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
