#include "passes/fuse.h"

#include <algorithm>
#include <set>

#include "passes/prune.h"
#include "passes/quantized.h"
#include "passes/splice.h"
#include "te/forms.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Stage;

bool reduces(const Stage& stage) { return stage.reducer != te::Reducer::None; }
int64_t count_reductions(const Node& node) { return std::ranges::count_if(node.program.stages, reduces); }

bool stays_apart(const Node& node) { return node.joins_along || node.program.is_procedure(); }

/// A value and the only node that reads it, with the ways in which they may merge.
class Pair {
 public:
  Pair(const Graph& graph, ValueId value, ValueId reader)
      : graph_(graph),
        id_(value),
        reader_id_(reader),
        producer_(*graph[value].node()),
        reader_(*graph[reader].node()) {
    const auto operand = std::ranges::find(reader_.inputs, value) - reader_.inputs.begin();
    for (const Stage& stage : reader_.program.stages) {
      for (const Expr& load : te::find_all(stage.body, te::Op::Load)) {
        if (load.id() != operand) continue;
        if (std::ranges::count(loads_, load) == 0) loads_.push_back(load);
        (reduces(stage) ? in_reduction_ : in_epilogue_) = true;
        guarded_ = guarded_ || te::is_guarded(stage.body, load);
      }
    }
  }

  /// A layer's epilogue reaches the bytes that it makes before those join a sum with another layer's. Of the
  /// two, the one that stays in memory is then bytes.
  std::optional<Node> as_epilogue() const { return is_bytes() ? std::nullopt : sure_epilogue(); }
  std::optional<Node> as_epilogue_of_bytes() const { return is_bytes() ? sure_epilogue() : std::nullopt; }

  /// A reader that scrambles a reduction's result may bring divisions into its loops, or cut a product's
  /// columns into pieces that fill no vector.
  bool is_doubtful(const Node& merged) const {
    constexpr int64_t kLanes = 16;
    const auto divisions = [](const Expr& expr) {
      return te::find_all(expr, te::Op::FloorDiv).size() + te::find_all(expr, te::Op::Mod).size();
    };
    if (is_map(producer_) || divisions(loads_[0]) == 0) return false;
    const auto columns = [&](const te::Kernel& kernel) {
      const std::optional<te::Contraction> form = te::match_contraction(kernel);
      return form ? std::min(kernel.usual_extent(form->leading_column(kernel.program, kLanes)), kLanes) : 0;
    };
    const te::Kernel before = flat_kernel(producer_, id_);
    const te::Kernel after = flat_kernel(merged, reader_id_);
    return divisions(after.program.stages.front().body) > divisions(before.program.stages.front().body) ||
           columns(after) < columns(before);
  }

  std::optional<Node> sure_epilogue() const {
    std::optional<Node> merged = merge_epilogue();
    return merged && !is_doubtful(*merged) ? merged : std::nullopt;
  }

  std::optional<Node> merge_epilogue() const {
    const Dim loaded = element_count(reader_.program.shape()) * static_cast<int64_t>(loads_.size());
    if (in_reduction_ || !is_at_most_once(loaded)) return std::nullopt;
    if (is_map(producer_)) return inline_into(reader_, id_, producer_);
    if (!is_map(reader_) || !has_one_index() || !axes_across().empty()) return std::nullopt;

    Node merged = prepend_stages(reader_, id_, producer_, index(), {});
    const bool breaks = !is_contraction(merged, reader_id_) && is_contraction(producer_, id_);
    return breaks ? std::nullopt : std::optional(std::move(merged));
  }

  std::optional<Node> as_row() const {
    if ((is_map(producer_) && is_map(reader_)) || !has_one_index()) return std::nullopt;
    const std::vector<int> across = axes_across();
    const Dim all = element_count(reader_.program.extents);
    const Dim once_per = exact_div(all, element_count(reader_.program.extents_of(across))).value_or(all);
    if (!is_at_most_once(once_per) || is_contraction(reader_, reader_id_)) return std::nullopt;

    if (!is_map(producer_)) {
      if (across.empty() || reduced_extents() != reader_.program.extents_of(across)) return std::nullopt;
      const te::Kernel kernel = flat_kernel(producer_, id_);
      if (!te::reduces_along_memory(kernel) || te::match_contraction(kernel)) return std::nullopt;
    }
    Node merged = prepend_stages(reader_, id_, producer_, index(), across);
    return te::match_rows(flat_kernel(merged, reader_id_)) ? std::optional(std::move(merged)) : std::nullopt;
  }

  std::optional<Node> as_prologue() const {
    if (!is_map(producer_) || in_epilogue_ || !is_contraction(reader_, reader_id_)) return std::nullopt;
    Node merged = inline_into(reader_, id_, producer_);
    return is_contraction(merged, reader_id_) ? std::optional(std::move(merged)) : std::nullopt;
  }

 private:
  bool is_bytes() const { return is_byte(graph_[id_].type); }
  bool has_one_index() const {
    return loads_.size() == 1 && !guarded_ && te::find_all(loads_[0], te::Op::Load).size() == 1 &&
           te::find_all(loads_[0], te::Op::Read).empty();
  }
  te::Indices index() const { return {loads_[0].args().begin(), loads_[0].args().end()}; }

  bool is_at_most_once(const Dim& computed) const {
    return (element_count(graph_[id_].shape) - computed).range().min >= 0;
  }

  /// The reader's axes along which the value does not change.
  std::vector<int> axes_across() const {
    std::vector<int> axes;
    for (int axis = 0; axis < reader_.program.extents.size(); ++axis) {
      if (reader_.program.extents[axis] != 1 && !te::depends_on(loads_[0], axis)) axes.push_back(axis);
    }
    return axes;
  }

  Shape reduced_extents() const {
    Shape extents =
        producer_.program.extents_of(std::ranges::find_if(producer_.program.stages, reduces)->reduced);
    std::erase(extents, 1);
    return extents;
  }

  te::Kernel flat_kernel(const Node& node, ValueId result) const {
    const Value& old = graph_[result];
    return sureshot::flat_kernel(graph_, {old.type, old.shape, old.order, node});
  }

  bool is_contraction(const Node& node, ValueId result) const {
    return count_reductions(node) == 1 && te::match_contraction(flat_kernel(node, result));
  }

  const Graph& graph_;
  ValueId id_;
  ValueId reader_id_;
  const Node& producer_;
  const Node& reader_;
  std::vector<Expr> loads_;
  bool in_reduction_ = false;
  bool in_epilogue_ = false;
  bool guarded_ = false;
};

/// Goes from the outputs back, so that a value's readers have merged with each other before it is reached.
Graph sweep(Graph graph, std::optional<Node> (Pair::*merge)() const) {
  constexpr ValueId kCaller = -1;
  std::vector<std::set<ValueId>> readers(graph.size());
  for (const Port& port : graph.outputs) readers[port.value].insert(kCaller);

  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node* node = graph[id].node();
    if (node == nullptr || readers[id].empty()) continue;

    ValueId owner = id;
    const ValueId reader = *readers[id].begin();
    if (readers[id].size() == 1 && reader != kCaller && !stays_apart(*node) &&
        !stays_apart(*graph[reader].node()) && std::ranges::count(graph[reader].node()->inputs, id) > 0) {
      if (std::optional<Node> merged = (Pair(graph, id, reader).*merge)(); merged && is_small(*merged)) {
        graph[reader].definition = std::move(*merged);
        owner = reader;
      }
    }
    for (const ValueId input : node->inputs) readers[input].insert(owner);
  }
  return prune(std::move(graph));
}

}  // namespace

std::optional<Node> doubtful_epilogue(const Graph& graph, ValueId value, ValueId reader) {
  const Node* node = graph[value].node();
  if (node == nullptr || stays_apart(*node) || stays_apart(*graph[reader].node())) return std::nullopt;
  const Pair pair(graph, value, reader);
  std::optional<Node> merged = pair.merge_epilogue();
  return merged && is_small(*merged) && pair.is_doubtful(*merged) ? merged : std::nullopt;
}

Graph fuse(Graph graph) {
  graph = sweep(std::move(graph), &Pair::as_epilogue);
  graph = sweep(std::move(graph), &Pair::as_epilogue_of_bytes);
  graph = sweep(std::move(graph), &Pair::as_row);
  return sweep(std::move(graph), &Pair::as_prologue);
}

}  // namespace sureshot
