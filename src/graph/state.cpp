#include "graph/state.h"

#include <algorithm>
#include <set>

#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

/// Adds those that a run has met when it comes to a segment. Says whether the script has that segment.
bool find_requirements(const Script& script, int segment, std::vector<Requirement>& met) {
  const auto is_inside = [&](const Script& inner) {
    const size_t count = met.size();
    if (find_requirements(inner, segment, met)) return true;
    met.resize(count);
    return false;
  };
  for (const Statement& statement : script) {
    if (const auto* needed = std::get_if<Requirement>(&statement.what)) met.push_back(*needed);
    const auto* run = std::get_if<RunSegment>(&statement.what);
    const auto* branch = std::get_if<Branch>(&statement.what);
    if ((run != nullptr && run->segment == segment) ||
        (branch != nullptr && (is_inside(branch->then) || is_inside(branch->otherwise))))
      return true;
  }
  return false;
}

class Tracer {
 public:
  Tracer(const Graph& graph, std::span<const int> readers, ValueId kept)
      : graph_(graph), readers_(readers), kept_(kept), dominators_(dominators_of(graph.script)) {}

  Succession run(ValueId output) && {
    follow(output, static_cast<int>(dominators_.size()) - 1, -1);
    const auto keeps = [](const Successor& next) { return next.update || next.changes_nothing; };
    const auto recurs = [&](const Successor& next) { return !keeps(next) && reads_state(next.value); };
    succession_.is_cache = std::ranges::any_of(succession_.successors, keeps) &&
                           std::ranges::none_of(succession_.successors, recurs);
    return std::move(succession_);
  }

 private:
  /// `outer_fork` is the segment before the branch that takes this value. An earlier branch runs whichever
  /// way that one goes, so its arms decide nothing.
  void follow(ValueId id, int segment, int outer_fork) {
    const std::vector<const Port*> arms = arms_of(id);
    const int fork = fork_of(arms);
    if (fork <= outer_fork) {
      succession_.successors.push_back(
          {id, segment, match_update(id, segment), id == kept_ || element_count(graph_[id].shape) == 0});
      return;
    }
    succession_.variables.push_back(id);
    for (const Port* arm : arms) follow(arm->value, arm->effect.value().segment, fork);
  }

  /// The segment before a branch; -1 if there is no branch.
  int fork_of(std::span<const Port* const> arms) const {
    if (arms.empty()) return -1;
    int fork = arms.back()->effect.value().segment;
    while (fork >= arms.front()->effect.value().segment) fork = dominators_[fork];
    return fork;
  }

  bool reads_state(ValueId id) const {
    std::set<ValueId> seen;
    for (std::vector<ValueId> pending{id}; !pending.empty();) {
      const ValueId next = pending.back();
      pending.pop_back();
      if (!seen.insert(next).second) continue;
      if (const Node* node = graph_[next].node())
        std::ranges::copy(node->inputs, std::back_inserter(pending));
      if (!graph_[next].is_variable()) continue;
      for (const Port& port : graph_.outputs) {
        if (port.effect && port.effect->variable == next) pending.push_back(port.value);
      }
    }
    return std::ranges::any_of(graph_.inputs,
                               [&](const Port& port) { return port.is_kept && seen.contains(port.value); });
  }

  /// The assignments to a branch's result that has no other reader. None for any other value.
  std::vector<const Port*> arms_of(ValueId id) const {
    if (!graph_[id].is_variable() || readers_[id] != 1) return {};
    std::vector<const Port*> arms;
    for (const Port& port : graph_.outputs) {
      if (!port.effect || port.effect->variable != id) continue;
      if (is_in_loop(graph_.script, port.effect->segment)) return {};
      arms.push_back(&port);
    }
    return arms;
  }

  std::optional<RowUpdate> match_update(ValueId id, int segment) const {
    const Node* join = graph_[id].node();
    if (join == nullptr || !join->joins_along || join->strip) return std::nullopt;
    const int axis = *join->joins_along;
    const ValueId head = join->inputs.front();
    const ValueId tail = join->inputs.back();
    if (!has_whole_rows(graph_[id].shape, axis, segment)) return std::nullopt;

    RowUpdate update{axis, 0, graph_[id].shape[axis]};
    if (head == kept_ || is_own_rows(head, axis, 0)) {
      update.begin = graph_[head].shape[axis];
      update.own_parts.push_back(head);
    }
    if (const Dim start = update.end - graph_[tail].shape[axis]; is_own_rows(tail, axis, start)) {
      update.end = start;
      update.own_parts.push_back(tail);
    }
    return update.own_parts.empty() ? std::nullopt : std::optional(std::move(update));
  }

  /// Whether a shape is the kept tensor's, but along an axis. Sizes may be equal in one arm only.
  bool has_whole_rows(const Shape& shape, int axis, int segment) const {
    std::vector<Requirement> met;
    find_requirements(graph_.script, segment, met);
    for (int other = 0; other < shape.size(); ++other) {
      const Dim difference = shape[other] - graph_[kept_].shape[other];
      const auto makes_equal = [&](const Requirement& one) {
        return one.is_equality && (one.a - one.b == difference || one.b - one.a == difference);
      };
      if (other != axis && difference != 0 && std::ranges::none_of(met, makes_equal)) return false;
    }
    return true;
  }

  /// Whether a part is the kept tensor's rows from `start` on, and serves the concatenation alone.
  bool is_own_rows(ValueId part, int axis, const Dim& start) const {
    const Node* node = graph_[part].node();
    if (node == nullptr || readers_[part] != 1 || node->inputs != std::vector{kept_}) return false;
    const te::Stage& stage = node->program.stages.back();
    te::Indices at = te::as_indices(stage.axes);
    at[axis] = at[axis] + start;
    const te::Expr own = te::load(0, graph_[kept_].type, std::move(at));
    return stage.reducer == te::Reducer::None &&
           stage.body == te::simplify(own, te::ranges_of(node->program.extents));
  }

  const Graph& graph_;
  std::span<const int> readers_;
  ValueId kept_;
  std::vector<int> dominators_;
  Succession succession_;
};

}  // namespace

std::vector<KeptPorts> kept_ports(const Graph& graph) {
  const auto first_in = [](const std::vector<Port>& ports) {
    return static_cast<int>(std::ranges::find_if(ports, &Port::is_kept) - ports.begin());
  };
  std::vector<KeptPorts> all;
  for (KeptPorts next{first_in(graph.inputs), first_in(graph.outputs)}; next.input < graph.inputs.size();
       ++next.input, ++next.output)
    all.push_back(next);
  return all;
}

Succession succession_of(const Graph& graph, std::span<const int> readers, const KeptPorts& ports) {
  return Tracer(graph, readers, graph.inputs[ports.input].value).run(graph.outputs[ports.output].value);
}

}  // namespace sureshot
