#include "passes/fold_constants.h"

#include <algorithm>
#include <cstring>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "passes/inline_scalars.h"
#include "passes/prune.h"
#include "support/error.h"
#include "support/text.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// What would take more is left to each run.
constexpr int64_t kMostInterpretedSteps = int64_t{1} << 25;
constexpr int64_t kMostStepsInAll = int64_t{1} << 27;

Constant filled(const te::Scalar& element, int64_t count) {
  const size_t size = size_of(element.type);
  return {make_bytes(count * size, Held::Long, [&](std::span<std::byte> bytes) {
    if (!bytes.empty()) element.write(bytes.data());
    for (size_t done = size; done < bytes.size(); done *= 2)
      std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  })};
}

/// A cast of weights, a scaling or both, which is noted now and done as they are packed.
std::optional<Constant> fold_lazily(const Graph& graph, const Node& node) {
  constexpr int64_t kFewestWeights = 4096;
  const te::Program program = program_over_values(node);
  const te::Stage& stage = program.stages.back();
  const bool is_scaled = stage.body.op() == te::Op::Mul && stage.body.type() == DType::F32;
  const te::Expr& unscaled = is_scaled ? stage.body.arg(0) : stage.body;
  const te::Expr load = te::without_cast(unscaled);
  if (stage.reducer != te::Reducer::None || load.op() != te::Op::Load || load == stage.body)
    return std::nullopt;
  const Value& weights = graph[load.id()];
  if (!is_elementwise(program, load, weights) || element_count(weights.shape).value() < kFewestWeights)
    return std::nullopt;

  Constant constant = *weights.constant();
  if (unscaled != load) {
    const bool is_exact = unscaled.type() == DType::F32 || unscaled.type() == DType::I32;
    if (!is_exact || size_of(weights.type) > 2) return std::nullopt;
    constant.stored = weights.type;
  }
  if (!is_scaled) return constant;
  const std::set<int> axes = te::variables_in(stage.body.arg(1));
  if (constant.scale || axes.size() > 1) return std::nullopt;
  const int axis = axes.empty() ? 0 : *axes.begin();
  constant.scale = {axis, evaluate_along(graph, program.extents, axis, stage.body.arg(1))};
  return constant;
}

/// Whether a node turns many weights of less than a byte into floats. Their product does that in registers.
bool decodes_weights(const Node& node) {
  constexpr int64_t kMostDecoded = 1 << 16;  // 256 KiB of floats, and some 20 ms in the interpreter
  const te::Stage& stage = node.program.stages.back();
  const auto is_byte = [](const te::Expr& load) { return load.type() == DType::U8; };
  const auto takes_bits = [&](const te::Expr& mask) {
    return std::ranges::any_of(te::find_all(mask, te::Op::Load), is_byte);
  };
  return stage.reducer == te::Reducer::None && is_float(stage.body.type()) &&
         node.program.steps_of(stage).value() > kMostDecoded &&
         std::ranges::any_of(te::find_all(stage.body, te::Op::BitAnd), takes_bits);
}

std::optional<Constant> fold(const Graph& graph, const Node& node, int64_t& steps_left) {
  const te::Stage& stage = node.program.stages.back();
  const Dim steps = node.program.steps_of(stage);
  const auto is_known = [&](ValueId input) { return graph[input].constant() != nullptr; };
  if (!te::is_fixed(node.program) || !std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  if (decodes_weights(node)) return std::nullopt;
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
    *node = inline_scalars(graph, *node);
    if (std::optional<Constant> constant = fold(graph, *node, steps_left)) {
      value.definition = std::move(*constant);
      value.order.clear();
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
