#include "passes/quantize_early.h"

#include "graph/join.h"
#include "graph/operands.h"
#include "ops/axes.h"
#include "passes/inline_scalars.h"
#include "passes/new_values.h"
#include "passes/prune.h"
#include "passes/quantized.h"
#include "passes/splice.h"
#include "te/visit.h"

namespace sureshot {
namespace {

class Mover {
 public:
  explicit Mover(Graph graph)
      : graph_(std::move(graph)), readers_(count_readers(graph_)), is_known_(find_known(graph_)) {}

  Graph run() && {
    std::vector<bool> is_output(graph_.size());
    for (const Port& port : graph_.outputs) is_output[port.value] = true;
    for (ValueId id = 0; id < is_output.size(); ++id) {
      const Node* node = graph_[id].node();
      if (node == nullptr || !is_byte(graph_[id].type) || is_known_[id] || is_output[id] || !is_map(*node))
        continue;
      const te::Program program = program_over_values(inline_scalars(graph_, *node));
      std::optional<Quantizing> quantizing = match_quantizing(program.stages.back().body);
      if (!quantizing) continue;

      const bool was_signed = std::exchange(quantizing->type, DType::U8) == DType::I8;
      quantizing->zero += was_signed ? kSignOffset : 0;
      const te::Expr& real = quantizing->real;
      const bool is_whole_input =
          real.op() == te::Op::Load && is_elementwise(program, real, graph_[real.id()]);
      const Value old = graph_[id];
      const ValueId bytes = is_whole_input && is_own_join(real.id())
                                ? quantized(real.id(), *quantizing, old.node()->sources)
                                : graph_.add(map_like(old, quantizing->value()));
      const Dequantized codes{te::cast(DType::I32, own_element(graph_, bytes)),
                              te::constant(DType::I32, was_signed ? kSignOffset : 0)};
      graph_[id] = map_like(
          old, te::cast(old.type, codes.has_zero() ? codes.centred(DType::I32) : codes.codes.arg(0)));
    }
    return prune(std::move(graph_));
  }

 private:
  bool is_own_join(ValueId id) const {
    return graph_[id].node() != nullptr && graph_[id].node()->joins_along && readers_[id] == 1;
  }

  /// Adds the bytes for a whole value.
  ValueId quantized(ValueId id, Quantizing quantizing, const std::vector<std::string>& sources) {
    const Value real = graph_[id];
    if (is_own_join(id)) {
      std::vector<ValueId> parts;
      for (const ValueId part : real.node()->inputs) parts.push_back(quantized(part, quantizing, sources));
      return graph_.add(join_of(graph_, parts, real.node()->joins_along.value(), real.node()->sources));
    }
    const std::vector<int> axes = ops::axes_between(0, static_cast<int>(real.shape.size()));
    quantizing.real = te::load(id, real.type, te::as_indices(axes));
    const ValueId bytes =
        add_stages(graph_, real.shape, {{.axes = axes, .body = quantizing.value()}}, sources).id();
    graph_[bytes].order.clear();  // it is to follow the floats'
    return bytes;
  }

  Graph graph_;
  std::vector<int> readers_;
  std::vector<bool> is_known_;
};

}  // namespace

Graph quantize_early(Graph graph) { return Mover(std::move(graph)).run(); }

}  // namespace sureshot
