#include "pipeline/plan_state.h"

#include <algorithm>

#include "graph/operands.h"
#include "support/error.h"
#include "support/text.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

class Planner {
 public:
  Planner(const Graph& graph, std::span<const int> segments)
      : graph_(graph),
        segments_(segments),
        readers_(count_readers(graph)),
        dominators_(dominators_of(graph.script)) {}

  KeptPlan plan(const KeptPorts& ports) const {
    const ValueId kept = graph_.inputs[ports.input].value;
    const Succession succession = succession_of(graph_, readers_, ports);
    KeptPlan plan{ports, describe(kept, succession), {}, succession.variables};
    if (plan.tensor.has_length) require_empty_start(graph_.inputs[ports.input], plan.tensor.row_axis);

    for (const Successor& next : succession.successors) {
      KeptPlan::Write& write = plan.writes.emplace_back(next, next.value == kept);
      if (graph_[next.value].node() == nullptr || !decides_alone(next, succession)) continue;
      write.segment = segments_[next.value];
      const bool has_one_home = std::ranges::count(graph_.outputs, next.value, &Port::value) == 1;
      if (!next.update || next.update->axis != plan.tensor.row_axis || !has_one_home) continue;
      write.only_appends = never_exceeds(graph_[kept].shape[next.update->axis], next.update->begin);
      write.in_place = write.only_appends || !is_needed_after(kept, next.value);
      write.is_direct = write.only_appends || (write.in_place && can_overwrite(kept, next));
    }
    return plan;
  }

 private:
  KeptTensor describe(ValueId kept, const Succession& succession) const {
    const std::vector<Successor>& all = succession.successors;
    const auto updated =
        std::ranges::find_if(all, [](const Successor& next) { return next.update.has_value(); });
    if (updated == all.end()) return {.is_recurrent = !succession.is_cache};
    const int axis = updated->update.value().axis;
    const Dim& length = graph_[kept].shape[axis];
    const bool grows = !length.is_constant() && graph_[updated->value].shape[axis] != length;
    return {axis, grows, !grows};
  }

  void require_empty_start(const Port& input, int axis) const {
    const int64_t least = input.declared.value_or(graph_[input.value].shape)[axis].range().min;
    if (least == 0) return;
    refuse("{}: a state starts empty, but axis {} of the input {} needs a size of at least {}",
           graph_.origin.name, axis, in_quotes(input.name), least);
  }

  /// Whether a run that computes this successor takes no other.
  bool decides_alone(const Successor& next, const Succession& succession) const {
    return std::ranges::none_of(succession.successors, [&](const Successor& other) {
      int segment = other.segment;
      while (segment > segments_[next.value]) segment = dominators_[segment];
      return &other != &next && segment == segments_[next.value];
    });
  }

  bool is_needed_after(ValueId kept, ValueId join) const {
    if (std::ranges::count(graph_.outputs, kept, &Port::value) > 0) return true;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const Node* node = graph_[id].node();
      if (node == nullptr || std::ranges::count(node->inputs, kept) == 0) continue;
      // A concatenation may be a view of its parts, and then lives as long as its readers.
      if (node->joins_along || std::pair(segments_[id], id) > std::pair(segments_[join], join)) return true;
    }
    return false;
  }

  /// Whether an update's new rows are one node, which reads no old element but the one that it replaces, and
  /// after which nothing reads any.
  bool can_overwrite(ValueId kept, const Successor& next) const {
    const RowUpdate& update = next.update.value();
    const auto is_own = [&](ValueId id) { return std::ranges::count(update.own_parts, id) > 0; };
    std::vector<ValueId> parts = graph_[next.value].node()->inputs;
    std::erase_if(parts, is_own);
    if (parts.size() != 1) return false;
    const ValueId rows = parts.front();
    if (graph_[rows].node() == nullptr || graph_[rows].node()->joins_along) return false;
    const auto reads_kept = [&](ValueId id) {
      return graph_[id].node() != nullptr && std::ranges::count(graph_[id].node()->inputs, kept) > 0;
    };
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (reads_kept(id) && !is_own(id) && std::pair(segments_[id], id) > std::pair(segments_[rows], rows))
        return false;
    }
    if (!reads_kept(rows)) return true;

    const te::Program program = program_over_values(*graph_[rows].node());
    const te::Stage& stage = program.stages.front();
    if (program.stages.size() > 1 || stage.reducer != te::Reducer::None) return false;
    te::Indices at = te::as_indices(stage.axes);
    at[update.axis] = at[update.axis] + update.begin;
    const te::Expr replaced =
        te::simplify(te::load(kept, graph_[kept].type, at), te::ranges_of(program.extents));
    return std::ranges::all_of(te::find_all(stage.body, te::Op::Load),
                               [&](const te::Expr& load) { return load.id() != kept || load == replaced; });
  }

  const Graph& graph_;
  std::span<const int> segments_;
  std::vector<int> readers_;
  std::vector<int> dominators_;
};

}  // namespace

std::vector<KeptPlan> plan_state(const Graph& graph, std::span<const int> segments) {
  const Planner planner(graph, segments);
  std::vector<KeptPlan> plans;
  for (const KeptPorts& ports : kept_ports(graph)) plans.push_back(planner.plan(ports));
  return plans;
}

te::Operand kept_operand(const Value& value, const KeptTensor& tensor) {
  Value laid_out{value.type, value.shape};
  for (int axis = 0; axis < value.shape.size(); ++axis)
    laid_out.order.insert(axis == tensor.row_axis ? laid_out.order.begin() : laid_out.order.end(), axis);
  return operand_in_order(laid_out);
}

}  // namespace sureshot
