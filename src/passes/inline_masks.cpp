#include "passes/inline_masks.h"

#include <algorithm>
#include <map>

#include "graph/operands.h"
#include "ops/axes.h"
#include "passes/position_tables.h"
#include "passes/prune.h"
#include "passes/splice.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

/// A mask of so many queries by keys stays in the cache, and is read faster than it is computed.
constexpr int64_t kMostStored = int64_t{512} * 512;
/// Bounds on a formula, and on the chain of nodes that it stands for.
constexpr int kMostNodes = 128;
constexpr int kMostDepth = 48;

/// Whether an expression costs little beside a score, in vectors along any axis.
bool is_cheap(const Expr& body) {
  bool cheap = true;
  te::visit(body, [&](const Expr& node) {
    const bool is_costly = node.op() == Op::Sqrt || (node.op() >= Op::Exp && node.op() <= Op::Sigmoid) ||
                           node.op() == Op::Checked || node.op() == Op::Table;
    cheap = cheap && !is_costly && (node.op() != Op::Load || te::find_all(node, Op::Load).size() == 1);
  });
  return cheap;
}

/// The maps on the way from a product to the maximum of a softmax.
std::vector<bool> find_scores(const Graph& graph) {
  std::vector<bool> follows_product(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    if (node == nullptr) continue;
    const te::Stage& stage = node->program.stages.back();
    follows_product[id] =
        is_map(*node)
            ? std::ranges::any_of(node->inputs, [&](ValueId input) -> bool { return follows_product[input]; })
            : stage.reducer == te::Reducer::Sum && stage.body.op() == Op::Mul;
  }
  std::vector<bool> is_score(graph.size());
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node* node = graph[id].node();
    if (node == nullptr) continue;
    const te::Stage& stage = node->program.stages.back();
    if (!is_score[id] && (stage.reducer != te::Reducer::Max || stage.body.op() != Op::Load)) continue;
    for (const ValueId input : node->inputs)
      is_score[input] = follows_product[input] && is_map(*graph[input].node());
  }
  return is_score;
}

/// The variables with which a load moves along its last two axes: the queries and the keys, if it is a
/// mask's.
struct Plane {
  explicit Plane(const Expr& load) {
    if (load.args().size() < 2) return;
    rows = te::variables_in(load.arg(load.args().size() - 2));
    columns = te::variables_in(load.args().back());
  }

  bool is_spanned_by(const Expr& load) const {
    const auto moves = [&](int axis) { return te::depends_on(load, axis); };
    return std::ranges::any_of(rows, moves) && std::ranges::any_of(columns, moves);
  }

  Dim area(const Shape& extents) const {
    Dim all = 1;
    for (int axis = 0; axis < std::ssize(extents); ++axis) {
      if (rows.contains(axis) || columns.contains(axis)) all = all * extents[axis];
    }
    return all;
  }

  std::set<int> rows;
  std::set<int> columns;
};

class Inliner {
 public:
  explicit Inliner(Graph& graph) : graph_(graph), has_data_(graph.size()) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      const Node* node = graph[id].node();
      has_data_[id] =
          node == nullptr
              ? graph[id].constant() == nullptr
              : std::ranges::any_of(node->inputs, [&](ValueId input) -> bool { return has_data_[input]; });
    }
  }

  /// From the outputs back, since a mask may itself come from a reduction over one: exporters look for
  /// queries that see no key.
  void run() && {
    const std::vector<bool> is_score = find_scores(graph_);
    std::vector<bool> serves_mask(graph_.size());
    for (ValueId id = graph_.size() - 1; id >= 0; --id) {
      Node* node = graph_[id].node();
      if (node == nullptr) continue;
      const std::vector<ValueId> before = node->inputs;
      const bool reduces_mask =
          serves_mask[id] && !is_map(*node) && !node->program.is_procedure() && node->inputs.size() == 1;
      if ((is_score[id] && !node->joins_along) || reduces_mask) inline_loads(*node, is_score);
      for (const ValueId input : node->inputs) {
        if (serves_mask[id] || std::ranges::count(before, input) == 0) serves_mask[input] = true;
      }
    }
  }

 private:
  void inline_loads(Node& node, const std::vector<bool>& is_score) {
    const te::Program program = program_over_values(node);
    const te::Program inlined = rewrite_loads(program, [&](const Expr& load) {
      const Plane plane(load);
      const Dim area = plane.area(program.extents);
      if (is_score[load.id()] || !plane.is_spanned_by(load) ||
          (area.is_constant() && area.value() <= kMostStored))
        return load;
      return formula_of(load, plane, te::ranges_of(program.extents)).value_or(load);
    });
    if (inlined != program) node = node_over_operands(te::simplify(inlined), node.sources);
  }

  /// Nothing if it would still load a tensor of queries by keys.
  std::optional<Expr> formula_of(const Expr& mask, const Plane& plane, const te::Ranges& ranges) {
    const auto expand = [&](const Expr& node) {
      return node.op() == Op::Load ? expanded(node, plane) : node;
    };
    const auto spans = [&](const Expr& load) { return plane.is_spanned_by(load); };
    Expr formula = mask;
    for (int depth = 0; depth < kMostDepth && te::count_nodes(formula) <= kMostNodes; ++depth) {
      const Expr next = te::simplify(te::rewrite(formula, expand), ranges);
      if (next == formula)
        return std::ranges::none_of(te::find_all(formula, Op::Load), spans) ? std::optional(formula)
                                                                            : std::nullopt;
      formula = next;
    }
    return std::nullopt;
  }

  /// What is computed from the data of the queries alone, or of the keys, stays in memory, unless it may be a
  /// position or stands for a truth.
  Expr expanded(const Expr& load, const Plane& plane) {
    const Value& value = graph_[load.id()];
    if (value.constant() != nullptr) {
      const auto [entry, is_new] = tables_.try_emplace(load.id());
      if (is_new) entry->second = formula_of_table(value);
      const std::optional<Expr>& formula = entry->second;
      const std::vector<int> axes = ops::axes_between(0, static_cast<int>(load.args().size()));
      return formula ? te::substitute(*formula, te::pair_up(axes, load.args())) : load;
    }
    if (value.node() == nullptr || !is_map(*value.node())) return load;
    const te::Stage stage = program_over_values(*value.node()).stages.back();
    const bool is_truth = stage.body.op() == Op::Cast && stage.body.arg(0).type() == DType::Bool;
    const bool is_wanted =
        plane.is_spanned_by(load) || !has_data_[load.id()] || value.type == DType::I64 || is_truth;
    return is_wanted && is_cheap(stage.body)
               ? te::substitute(stage.body, te::pair_up(stage.axes, load.args()))
               : load;
  }

  Graph& graph_;
  std::vector<bool> has_data_;  // of each value: it depends on an input or a variable
  std::map<ValueId, std::optional<Expr>> tables_;
};

}  // namespace

Graph inline_masks(Graph graph) {
  Inliner(graph).run();
  return prune(std::move(graph));
}

}  // namespace sureshot
