#include "passes/choose_layouts.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "graph/operands.h"
#include "passes/fuse.h"
#include "passes/prune.h"
#include "passes/splice.h"
#include "passes/stored_data.h"
#include "support/overloaded.h"
#include "te/form_of.h"
#include "te/linear.h"
#include "te/simplify.h"

namespace sureshot {
namespace {

using te::Expr;
using Order = std::vector<int>;

constexpr int64_t kFewestLanes = 8;     // a shorter axis leaves most of a vector empty
constexpr int64_t kFewestSteps = 8192;  // a smaller kernel takes no longer than a copy's launch
constexpr double kMargin = 1.1;         // that a change has to gain: it takes more memory, or affects others

Order row_major(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// As `assign_views` will place them.
Market::Orders imposed_orders(const Graph& graph) {
  Market::Orders orders;
  for (const Port& port : graph.outputs) {
    if (!port.is_kept && (!port.effect || port.effect->variable))
      orders[port.value] = row_major(graph[port.value].shape.size());
  }
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node* node = graph[id].node();
    if (node == nullptr || !node->joins_along) continue;
    const Order order = orders.try_emplace(id, graph[id].order).first->second;
    for (const ValueId part : node->inputs) {
      if (graph[part].node() != nullptr) orders.try_emplace(part, order);
    }
  }
  return orders;
}

/// Whether a flat kernel's vectors would be mostly empty, or would not lie side by side in memory.
bool has_poor_vectors(const te::Kernel& kernel) {
  const auto has_stride = [&](int axis, const Expr& root, const auto& is_bad) {
    return std::ranges::any_of(te::find_all(root, te::Op::Load), [&](const Expr& load) {
      return !kernel.inputs[load.id()].constant && is_bad(te::stride_along(load.arg(0), axis));
    });
  };
  const auto is_gathered = [&](int axis, const Expr& root) {
    return has_stride(axis, root, [](std::optional<int64_t> stride) { return stride != 0 && stride != 1; });
  };
  // A map whose strides are only large is as good as the copy that would spare it them.
  const auto is_scrambled_along = [&](int axis, const Expr& root) {
    return has_stride(axis, root, [](std::optional<int64_t> stride) { return !stride; });
  };
  const auto is_poor_along = [&](int axis, const Expr& root) {
    return kernel.usual_extent(axis) < kFewestLanes || is_gathered(axis, root);
  };
  return std::visit(
      Overloaded{[&](const te::Contraction& form) {
                   const int column = form.leading_column(kernel.program, kFewestLanes);
                   return column != form.axes.back() || !te::find_all(form.term, te::Op::Table).empty() ||
                          (!form.rows.empty() && is_poor_along(column, 0));
                 },
                 [&](const te::Pointwise& form) {
                   const int axis = form.axes.back();
                   if (form.reducer == te::Reducer::None) return is_scrambled_along(axis, form.epilogue);
                   return is_poor_along(axis, form.term) || is_gathered(axis, form.epilogue);
                 },
                 [&](const te::Rows& form) {
                   return te::match_pointwise(kernel) &&
                          kernel.usual_extent(form.inner.back()) < 4 * kFewestLanes;
                 },
                 [](const te::Attention&) { return false; }, [](const te::Sequential&) { return false; }},
      te::form_of(kernel));
}

class Arranger {
 public:
  Arranger(Graph& graph, const Judge& judge)
      : graph_(graph), imposed_(imposed_orders(graph)), market_(graph, judge, imposed_) {}

  void offer_epilogues() {
    const std::vector<int> readers = count_readers(graph_);
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const Node* node = graph_[id].node();
      if (node == nullptr || !is_map(*node)) continue;
      for (const ValueId input : std::vector(node->inputs)) {
        const std::optional<Node> merged =
            readers[input] == 1 ? doubtful_epilogue(graph_, input, id) : std::nullopt;
        if (!merged) continue;
        Value value = graph_[id];
        market_.offer(id, value, {&input, 1});
        value.definition = *merged;
        market_.offer(id, value);
        break;
      }
    }
    market_.settle();
  }

  /// One value at a time, so that each is judged with its inputs as they will be.
  void offer_orders() {
    readers_.resize(graph_.size());
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].node() == nullptr) continue;
      for (const ValueId input : graph_[id].node()->inputs) readers_[input].push_back(id);
    }
    for (ValueId id = 0; id < std::ssize(readers_); ++id) {
      if (!is_doubtful(id)) continue;
      for (const int axis : axes_to_try(id)) offer_along(id, axis);
      market_.settle();
    }
  }

 private:
  enum class Data : uint8_t { AsItIs, Copied, Stored };

  bool is_output(ValueId id) const { return std::ranges::count(graph_.outputs, id, &Port::value) > 0; }

  bool is_doubtful(ValueId id) const {
    const Node* node = graph_[id].node();
    if (node == nullptr || node->joins_along || node->program.is_procedure()) return false;
    const Dim steps = node->program.steps_of(node->program.stages.front());
    return steps.typical() >= kFewestSteps && has_poor_vectors(market_.kernel_of(id));
  }

  /// The last axis of the order that has several positions.
  int innermost(ValueId id, Order order) const {
    if (order.empty()) order = row_major(graph_[id].shape.size());
    std::erase_if(order, [&](int axis) { return graph_[id].shape[axis] == 1; });
    return order.empty() ? -1 : order.back();
  }
  int innermost(ValueId id) const { return innermost(id, market_.order_of(id)); }

  std::vector<Expr> reduced_loads(ValueId id) const {
    std::vector<Expr> loads =
        te::find_all(program_over_values(*graph_[id].node()).stages.front().body, te::Op::Load);
    std::erase_if(loads, [&](const Expr& load) { return graph_[load.id()].constant() != nullptr; });
    return loads;
  }

  /// Those of the result that are innermost in it, or move along the memory of an input.
  std::set<int> axes_to_try(ValueId id) const {
    const Value& value = graph_[id];
    std::set<int> axes{innermost(id), innermost(id, value.order), innermost(id, {})};
    if (value.shape.size() > 2) axes.insert(1);  // the channels
    for (const Expr& load : reduced_loads(id)) {
      const int along = innermost(load.id());
      for (int axis = 0; along >= 0 && axis < std::ssize(value.shape); ++axis) {
        if (te::depends_on(load.arg(along), value.node()->program.stages.back().axes[axis]))
          axes.insert(axis);
      }
    }
    std::erase_if(axes, [&](int axis) { return axis < 0 || value.shape[axis].typical() < kFewestLanes; });
    return axes;
  }

  Order with_innermost(ValueId id, int axis) const {
    Order order = market_.order_of(id).empty() ? row_major(graph_[id].shape.size()) : market_.order_of(id);
    std::erase(order, axis);
    order.push_back(axis);
    return order;
  }

  Value copy_of(ValueId id, Order order, std::vector<std::string> sources) const {
    const Value& value = graph_[id];
    const Order axes = row_major(value.shape.size());
    const te::Stage stage{.axes = axes, .body = te::load(0, value.type, te::as_indices(axes))};
    return {value.type, value.shape, std::move(order),
            Node{{id}, te::simplify({value.shape, {stage}}), std::move(sources)}};
  }

  /// A value with the same elements and this axis innermost: what it is a copy of, or a new copy.
  ValueId with_axis_innermost(ValueId id, int axis, const std::vector<std::string>& sources) {
    if (innermost(id) == axis) return id;
    if (const Node* node = graph_[id].node(); node != nullptr && node->inputs.size() == 1) {
      const ValueId source = node->inputs.front();
      if (node->program == copy_of(source, {}, {}).node()->program && innermost(source) == axis)
        return source;
    }
    return graph_.add(copy_of(id, with_innermost(id, axis), sources));
  }

  /// The value, reading copies that lie along one of its axes. Nothing if its inputs already do.
  std::optional<Value> with_copied_inputs(ValueId id, int axis) {
    Value value = graph_[id];
    Node& node = *value.node();
    const int variable = node.program.stages.back().axes[axis];
    for (const Expr& load : reduced_loads(id)) {
      const auto moves = [&](const Expr& index) { return te::stride_along(index, variable) != 0; };
      const auto operand = std::ranges::find(node.inputs, load.id());
      if (operand == node.inputs.end() || std::ranges::count_if(load.args(), moves) != 1) continue;
      const auto along = static_cast<int>(std::ranges::find_if(load.args(), moves) - load.args().begin());
      if (te::stride_along(load.arg(along), variable))
        *operand = with_axis_innermost(load.id(), along, node.sources);
    }
    if (node.inputs == graph_[id].node()->inputs) return std::nullopt;
    node = with_distinct_operands(node);
    return value;
  }

  static Node with_distinct_operands(Node node) {
    Node distinct = node_over_operands(program_over_values(node), {});
    node.inputs = std::move(distinct.inputs);
    node.program = std::move(distinct.program);
    return node;
  }

  void offer_along(ValueId id, int axis) {
    const bool is_as_placed = innermost(id) == axis;
    const bool may_stay = !imposed_.contains(id) && !is_output(id);
    const std::span<const ValueId> readers = may_stay ? readers_[id] : std::span<const ValueId>();
    for (const Data data : {Data::AsItIs, Data::Copied, Data::Stored}) {
      const auto reordered = [&]() -> std::optional<Value> {
        std::optional<Value> value = data == Data::Copied   ? with_copied_inputs(id, axis)
                                     : data == Data::Stored ? with_stored_data(graph_, id, axis)
                                                            : graph_[id];
        if (!value || is_as_placed) return value;
        value->order = with_innermost(id, axis);
        value->row_axes = 1;
        return value;
      };
      const auto copied_back = [&]() -> std::optional<Value> {
        const std::optional<Value> value = reordered();
        if (!value) return std::nullopt;
        return copy_of(graph_.add(*value), graph_[id].order, value->node()->sources);
      };
      if (is_as_placed ? data != Data::AsItIs : may_stay) market_.offer(id, kMargin, reordered, readers);
      if (!is_as_placed) market_.offer(id, kMargin, copied_back, readers);
    }
  }

  Graph& graph_;
  Market::Orders imposed_;
  Market market_;
  std::vector<std::vector<ValueId>> readers_;
};

}  // namespace

Graph choose_layouts(Graph graph, bool may_reorder, const Judge& judge) {
  Arranger(graph, judge).offer_epilogues();
  graph = prune(std::move(graph));
  if (may_reorder) Arranger(graph, judge).offer_orders();
  return prune(std::move(graph));
}

}  // namespace sureshot
