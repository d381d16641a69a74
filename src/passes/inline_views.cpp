#include "passes/inline_views.h"

#include "passes/prune.h"
#include "passes/splice.h"
#include "te/visit.h"

namespace sureshot {
namespace {

bool is_view(const Node& node) {
  // Indices that the simplifier cannot shrink would grow without end along a chain of reshapes.
  constexpr int kMostNodes = 96;
  const te::Stage& stage = node.program.stages.back();
  return stage.reducer == te::Reducer::None && stage.body.op() == te::Op::Load &&
         te::find_all(stage.body, te::Op::Load).size() == 1 && te::count_nodes(stage.body) <= kMostNodes;
}

/// Weights that are folded lie as their product wants them, so that its short axes can merge: the phases and
/// the few filters of a transposed convolution, say.
bool is_small_shuffle(const Node& view) {
  constexpr int64_t kMostFolded = 1 << 15;
  const te::Stage& stage = view.program.stages.back();
  return view.program.steps_of(stage).most() <= kMostFolded && !te::find_all(stage.body, te::Op::Mod).empty();
}

}  // namespace

Graph inline_views(Graph graph) {
  for (Value& value : graph.values) {
    Node* node = value.node();
    if (node == nullptr || node->joins_along) continue;
    for (const ValueId input : std::vector(node->inputs)) {
      const Node* producer = graph[input].node();
      if (producer == nullptr || !is_view(*producer)) continue;
      // Weights that are one repeated value must stay weights, or their product would be no contraction.
      const bool reduces = node->program.stages.back().reducer != te::Reducer::None;
      const Value& source = graph[producer->inputs.front()];
      if (reduces && source.constant() != nullptr && element_count(source.shape) == 1) continue;
      if (reduces && source.constant() != nullptr && is_small_shuffle(*producer)) continue;
      // A view does no work, so its readers do not stand for it.
      *node = inline_into(*node, input, {producer->inputs, producer->program});
    }
  }
  return prune(std::move(graph));
}

}  // namespace sureshot
