#include "passes/precision.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/operands.h"
#include "te/forms.h"

namespace sureshot {
namespace {

bool fits_half(const Constant& constant) {
  constexpr float kLargestHalf = 65504;
  float factor = constant.scale ? 0 : 1;
  if (constant.scale) {
    for (const float each : constant.scale->factors) factor = std::max(factor, std::abs(each));
  }
  for (size_t offset = 0; offset < constant.bytes.size(); offset += sizeof(float)) {
    float element = 0;
    std::memcpy(&element, constant.bytes.data() + offset, sizeof element);
    if (std::abs(element) * factor > kLargestHalf && std::isfinite(element)) return false;
  }
  return true;
}

bool may_be_half(const Value& value) {
  if (value.type != DType::F32) return false;
  const auto axes = std::ranges::count_if(value.shape, [](const Dim& extent) { return extent != 1; });
  return value.node() != nullptr || (value.constant() != nullptr && axes > 1 && fits_half(*value.constant()));
}

std::vector<bool> choose_halves(const Graph& graph) {
  std::vector<bool> is_half;
  std::ranges::transform(graph.values, std::back_inserter(is_half), may_be_half);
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
    if (auto* constant = std::get_if<Constant>(&value.definition)) constant->narrowed = is_half[id];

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

Pipeline allow_rounding(Pipeline pipeline, te::Precision precision) {
  for (Launch& launch : pipeline.launches) {
    if (te::match_contraction(launch.kernel)) launch.kernel.precision = precision;
  }
  return pipeline;
}

}  // namespace sureshot
