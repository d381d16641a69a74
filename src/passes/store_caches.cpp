#include "passes/store_caches.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/join.h"
#include "graph/operands.h"
#include "graph/state.h"
#include "passes/prune.h"
#include "passes/splice.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

std::vector<int> axes_of(const Value& value) {
  std::vector<int> axes(value.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// Between float32, a 16-bit float, and the bits of that.
Expr convert(DType type, const Expr& x) {
  if (type == x.type()) return x;
  return size_of(type) == size_of(x.type()) ? te::reinterpret(type, x) : te::cast(type, x);
}

/// Gives one kept tensor a 16-bit type.
class Narrower {
 public:
  Narrower(Graph& graph, DType half) : graph_(graph), half_(half) {}

  void run(const KeptPorts& ports) && {
    source_ = graph_.outputs[ports.output].name;
    const ValueId wide = graph_.inputs[ports.input].value;
    kept_ = graph_.add({half_, graph_[wide].shape});
    replace(wide, kept_);
    graph_.inputs[ports.input].value = kept_;
    const ValueId next = narrow_whole(graph_.outputs[ports.output].value);
    graph_.outputs[ports.output].value = next;
    widen_in_readers();
  }

 private:
  Expr element_of(ValueId id) const {
    return te::load(id, graph_[id].type, te::as_indices(axes_of(graph_[id])));
  }

  Value map_like(ValueId id, const Expr& body) const {
    const Value& like = graph_[id];
    const te::Program program{like.shape, {{.axes = axes_of(like), .body = body}}};
    return {body.type(), like.shape, {}, node_over_operands(te::simplify(program), {source_})};
  }

  void replace(ValueId wide, ValueId narrow) {
    graph_[wide] = map_like(wide, convert(graph_[wide].type, element_of(narrow)));
    narrow_.insert(narrow);
  }

  bool is_conversion(const Expr& x) const {
    if (x.op() != Op::Cast && x.op() != Op::Reinterpret) return false;
    const DType other = x.op() == Op::Cast ? DType::F32 : DType::U16;
    return std::set{x.type(), x.arg(0).type()} == std::set{half_, other};
  }

  /// The load from which an expression comes by nothing but views and conversions.
  std::optional<Expr> origin_of(Expr x) const {
    while (is_conversion(x)) x = Expr(x.arg(0));
    if (x.op() != Op::Load || te::find_all(x, Op::Load).size() > 1) return std::nullopt;
    const Node* node = graph_[x.id()].node();
    if (node == nullptr || node->joins_along || !is_map(*node)) return x;
    const te::Stage stage = program_over_values(*node).stages.back();
    return origin_of(te::substitute(stage.body, te::pair_up(stage.axes, x.args()))).value_or(x);
  }

  /// The value that another is a converted copy of, or else itself.
  ValueId original_of(ValueId id) const {
    const Expr origin = origin_of(element_of(id)).value();
    const te::Ranges ranges = te::ranges_of(graph_[id].shape);
    const bool is_copy = graph_[origin.id()].shape == graph_[id].shape &&
                         te::simplify(origin, ranges) == te::simplify(element_of(origin.id()), ranges);
    return is_copy ? origin.id() : id;
  }

  ValueId narrow_part(ValueId id) {
    if (const ValueId original = original_of(id); narrow_.contains(original)) return original;
    if (element_count(graph_[id].shape) == 0) return graph_.add({half_, graph_[id].shape, {}, Constant()});
    const Expr origin = origin_of(element_of(id)).value();
    return graph_.add(map_like(id, origin.id() == kept_ ? origin : convert(half_, element_of(id))));
  }

  ValueId narrow_whole(ValueId id) {
    const ValueId wide = original_of(id);
    if (narrow_.contains(wide) || graph_[wide].type != DType::F32) return narrow_part(id);
    if (is_result_of_branch(wide)) return narrow_variable(wide);
    if (graph_[wide].node() == nullptr || !graph_[wide].node()->joins_along) return narrow_part(id);

    const Node join = *graph_[wide].node();
    std::vector<ValueId> parts;
    for (const ValueId part : join.inputs) parts.push_back(narrow_part(part));
    const ValueId narrow = graph_.add(join_of(graph_, parts, join.joins_along.value(), join.sources));
    replace(wide, narrow);
    return narrow;
  }

  /// What a loop carries must not be rounded on each trip.
  bool is_result_of_branch(ValueId id) const {
    const auto is_carried = [&](const Port& port) {
      return port.effect && port.effect->variable == id && is_in_loop(graph_.script, port.effect->segment);
    };
    return graph_[id].is_variable() && std::ranges::none_of(graph_.outputs, is_carried);
  }

  ValueId narrow_variable(ValueId wide) {
    const ValueId narrow = graph_.add({half_, graph_[wide].shape, {}, Variable()});
    for (Port& port : graph_.outputs) {
      if (!port.effect || port.effect->variable != wide) continue;
      port.effect->variable = narrow;
      port.value = narrow_whole(port.value);
    }
    replace(wide, narrow);
    return narrow;
  }

  /// So that no wide copy of the cache is ever stored.
  void widen_in_readers() {
    const auto is_copy = [&](ValueId id) {
      const Node* node = graph_[id].node();
      return node != nullptr && node->inputs.size() == 1 && narrow_.contains(node->inputs.front()) &&
             !narrow_.contains(id) && origin_of(element_of(id)).value().id() != id;
    };
    for (Value& value : graph_.values) {
      Node* node = value.node();
      if (node == nullptr || node->joins_along) continue;
      for (auto copy = std::ranges::find_if(node->inputs, is_copy); copy != node->inputs.end();
           copy = std::ranges::find_if(node->inputs, is_copy)) {
        const Node& widening = *graph_[*copy].node();
        *node = inline_into(*node, *copy, {widening.inputs, widening.program});
      }
    }
  }

  Graph& graph_;
  DType half_;
  std::string source_;
  ValueId kept_ = 0;
  std::set<ValueId> narrow_;  // the tensor and its successors, in their new type
};

}  // namespace

Graph store_caches(Graph graph, std::optional<DType> half) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<std::pair<KeptPorts, DType>> chosen;
  for (const KeptPorts& ports : kept_ports(graph)) {
    const Port& input = graph.inputs[ports.input];
    if (input.half) {
      chosen.emplace_back(ports, *input.half);
    } else if (half && graph[input.value].type == DType::F32 &&
               succession_of(graph, readers, ports).is_cache) {
      chosen.emplace_back(ports, *half);
    }
  }
  for (const auto& [ports, type] : chosen) Narrower(graph, type).run(ports);
  return prune(std::move(graph));
}

}  // namespace sureshot
