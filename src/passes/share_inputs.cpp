#include "passes/share_inputs.h"

#include <algorithm>
#include <map>

#include "graph/constant.h"
#include "graph/operands.h"
#include "graph/segments.h"
#include "ops/axes.h"
#include "passes/inline_views.h"
#include "passes/products.h"
#include "passes/prune.h"
#include "te/bounds.h"
#include "te/linear.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

/// Up to this many results, a launch costs more than a pass over them.
constexpr int64_t kMostSmallElements = 16384;

/// A node with its constants taken out. Those of equal forms merge by joining their constants.
struct Form {
  te::Fingerprint body;
  std::vector<int> order;
  std::vector<std::string> shapes;  // its extents and its constants', with 0 for the columns
  int segment = 0;
  bool may_meet_bytes = false;

  auto operator<=>(const Form&) const = default;
};

/// A product, or an elementwise node after it.
struct Link {
  ValueId id;
  Form form;
  std::vector<std::pair<ValueId, int>> constants;  // each with its axis for the columns
};

struct Chain {
  int column = 0;
  std::vector<Link> links;
  std::vector<Form> key;  // what others must have too
};

/// The result's axis for the columns, if a node sums products of floats with weights that it decodes from
/// `codes` and from smaller constants, such as scales.
std::optional<int> column_of_decoded(const Graph& graph, ValueId id, ValueId codes) {
  const te::Stage stage = program_over_values(*graph[id].node()).stages.back();
  if (stage.reducer != te::Reducer::Sum || stage.body.op() != Op::Mul || !is_float(stage.body.type()))
    return std::nullopt;
  const Expr& data = stage.body.arg(0);
  const Expr& weights = stage.body.arg(1);
  const auto is_part = [&](const Expr& load) {
    const Value& part = graph[load.id()];
    return load.id() == codes ||
           (part.constant() != nullptr &&
            element_count(part.shape).value() < element_count(graph[codes].shape).value());
  };
  if (data.op() != Op::Load || graph[data.id()].constant() != nullptr || weights.op() == Op::Load ||
      !std::ranges::all_of(te::find_all(weights, Op::Load), is_part))
    return std::nullopt;
  std::vector<int> columns = stage.axes;
  std::erase_if(columns, [&](int axis) { return !te::depends_on(weights, axis); });
  return columns.size() == 1 ? std::optional(columns.front()) : std::nullopt;
}

/// The axis of a constant that is cut into equal runs, one for each column, of which a load stays in its own.
std::optional<int> axis_of_columns(const te::Program& program, int column, const Expr& load,
                                   const Shape& shape) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t run = te::stride_along(load.arg(axis), column).value_or(0);
    if (run < 1 || shape[axis] != program.extents[column] * run) continue;
    const Expr within = te::linearize(load.arg(axis) - te::var(column) * run).to_expr();
    const std::optional<Interval> reach = te::bounds_of(within, te::ranges_of(program.extents));
    if (reach && reach->min >= 0 && reach->max < run) return axis;
  }
  return std::nullopt;
}

class Merger {
 public:
  explicit Merger(Graph graph)
      : graph_(std::move(graph)),
        segments_(segments_of(graph_)),
        readers_(graph_.size()),
        has_place_(graph_.size()) {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const Node* node = graph_[id].node();
      if (node == nullptr) continue;
      for (const ValueId input : node->inputs) {
        readers_[input].push_back(id);
        if (node->joins_along) has_place_[input] = true;
      }
    }
    for (const Port& port : graph_.outputs) has_place_[port.value] = true;
  }

  Graph run() && {
    // A family is weights with the same uses. Each has a chain for each use, in the same order.
    std::map<std::vector<std::vector<Form>>, size_t> numbers;
    std::vector<std::vector<std::vector<Chain>>> families;
    for (ValueId id = 0; id < readers_.size(); ++id) {
      std::vector<Chain> uses = uses_of(id);
      if (uses.empty()) continue;
      std::vector<std::vector<Form>> keys;
      for (const Chain& use : uses) keys.push_back(use.key);
      const size_t number = numbers.emplace(keys, numbers.size()).first->second;
      families.resize(numbers.size());
      families[number].push_back(std::move(uses));
    }
    for (const auto& family : families) {
      for (size_t use = 0; use < family.front().size() && family.size() > 1; ++use) {
        std::vector<Chain> chains;
        for (const std::vector<Chain>& uses : family) chains.push_back(uses[use]);
        merge(chains);
      }
    }
    return joined_.empty() ? std::move(graph_) : inline_views(prune(std::move(graph_)));
  }

 private:
  /// Nothing, unless the value is weights that only products read.
  std::vector<Chain> uses_of(ValueId id) const {
    if (graph_[id].constant() == nullptr) return {};
    std::vector<Chain> uses;
    for (const ValueId reader : readers_[id]) {
      const std::optional<Product> product = match_product(graph_, reader);
      if (product && (product->weights.id() != id || graph_[product->data.id()].constant() != nullptr))
        return {};
      const std::optional<int> column = product ? product->column : column_of_decoded(graph_, reader, id);
      const std::optional<Link> first = column ? link_of(reader, *column) : std::nullopt;
      if (!column || !first) return {};
      Chain chain{*column, {*first}};
      while (std::optional<Link> next = follower_of(chain.links.back().id, chain.column))
        chain.links.push_back(*next);

      // Without a product to join as an epilogue, an elementwise reader would join the next product as a
      // prologue, and quantising would compute it several times.
      if (!product && has_elementwise_reader(chain.links.back().id)) return {};
      const bool is_small = product && element_count(graph_[reader].shape).planned() <= kMostSmallElements;
      if (!is_small && has_place_[chain.links.back().id]) return {};
      for (const Link& link : std::span(chain.links).first(is_small ? 1 : chain.links.size()))
        chain.key.push_back(link.form);
      uses.push_back(std::move(chain));
    }
    std::ranges::stable_sort(uses, {}, &Chain::key);
    return uses;
  }

  /// Nothing if the column appears anywhere but along one axis of each constant, and as an index of the link
  /// `before`.
  std::optional<Link> link_of(ValueId id, int column, std::optional<ValueId> before = {}) const {
    const te::Program program = program_over_values(*graph_[id].node());
    Link link{id,
              {.order = graph_[id].order,
               .shapes = {to_string(ops::with_axis(program.extents, column, 0))},
               .segment = segments_[id]}};
    bool fits = true;
    const Expr body = te::rewrite(program.stages.back().body, [&](const Expr& node) {
      if (node.op() != Op::Load) return node;
      const Value& value = graph_[node.id()];
      if (node.id() == before && is_elementwise(program, node, value)) return te::read(0, node.type(), {});
      const std::optional<int> axis =
          value.constant() == nullptr ? std::nullopt : axis_of_columns(program, column, node, value.shape);
      if (!axis || std::ranges::count(link.constants, node.id(), &std::pair<ValueId, int>::first) > 0) {
        fits = fits && !before;
        return node;
      }
      link.constants.emplace_back(node.id(), *axis);
      link.form.shapes.push_back(to_string(ops::with_axis(value.shape, *axis, 0)));
      link.form.may_meet_bytes = link.form.may_meet_bytes || value.constant()->may_meet_bytes;
      const te::Indices at(node.args().begin(), node.args().end());
      return te::read(static_cast<int>(link.constants.size()), node.type(),
                      ops::with_axis(at, *axis, te::substitute(at[*axis], {{column, -1}})));
    });
    link.form.body = body.fingerprint();
    return fits && !te::depends_on(body, column) ? std::optional(link) : std::nullopt;
  }

  std::optional<Link> follower_of(ValueId id, int column) const {
    if (has_place_[id] || readers_[id].size() != 1) return std::nullopt;
    const Value& reader = graph_[readers_[id].front()];
    if (reader.shape != graph_[id].shape || reader.node()->program.stages.back().reducer != te::Reducer::None)
      return std::nullopt;
    return link_of(readers_[id].front(), column, id);
  }

  /// Whether a node of the same shape takes the value element for element, and so could be its epilogue.
  bool has_elementwise_reader(ValueId id) const {
    return std::ranges::any_of(readers_[id], [&](ValueId reader) {
      const te::Program program = program_over_values(*graph_[reader].node());
      const auto is_aligned = [&](const Expr& load) {
        return load.id() != id || is_elementwise(program, load, graph_[id]);
      };
      return program.stages.back().reducer == te::Reducer::None &&
             std::ranges::all_of(te::find_all(program.stages.back().body, Op::Load), is_aligned);
    });
  }

  void merge(const std::vector<Chain>& chains) {
    const int column = chains.front().column;
    std::vector<Link> links;
    ValueId whole = 0;
    for (size_t depth = 0;
         std::ranges::all_of(chains,
                             [&](const Chain& chain) {
                               return depth < chain.links.size() &&
                                      chain.links[depth].form == chains.front().links[depth].form;
                             });
         ++depth) {
      std::map<ValueId, ValueId> renamed;
      if (depth > 0) renamed[links.front().id] = whole;
      links.clear();
      for (const Chain& chain : chains) links.push_back(chain.links[depth]);
      whole = merge_links(links, column, renamed);
    }
    Dim start = 0;
    for (const Link& link : links) {
      const te::Indices own = te::as_indices(graph_[link.id].node()->program.stages.back().axes);
      make_view(graph_, link.id, whole, ops::with_axis(own, column, own[column] + start));
      start = start + graph_[link.id].shape[column];
    }
  }

  ValueId merge_links(const std::vector<Link>& links, int column, std::map<ValueId, ValueId> renamed) {
    for (size_t i = 0; i < links.front().constants.size(); ++i) {
      std::vector<ValueId> parts;
      for (const Link& link : links) parts.push_back(link.constants[i].first);
      renamed[parts.front()] = join(parts, links.front().constants[i].second);
    }
    Value merged = graph_[links.front().id];
    std::vector<ValueId> nodes;
    merged.shape[column] = 0;
    for (const Link& link : links)
      merged.shape[column] = merged.shape[column] + graph_[nodes.emplace_back(link.id)].shape[column];

    Node& node = *merged.node();
    node.program.extents[column] = merged.shape[column];
    node.sources = sources_of(graph_, nodes);
    for (ValueId& input : node.inputs) input = renamed.contains(input) ? renamed[input] : input;
    return graph_.add(std::move(merged));
  }

  ValueId join(const std::vector<ValueId>& ids, int axis) {
    const auto [entry, is_new] = joined_.emplace(std::pair(ids, axis), graph_.size());
    if (!is_new) return entry->second;
    std::vector<Value> parts;
    for (const ValueId id : ids) parts.push_back(graph_[id]);
    return graph_.add(join_constants(std::move(parts), axis));
  }

  Graph graph_;
  std::vector<int> segments_;
  std::vector<std::vector<ValueId>> readers_;
  std::vector<bool> has_place_;  // it is an output, or part of a concatenation
  std::map<std::pair<std::vector<ValueId>, int>, ValueId> joined_;
};

}  // namespace

Graph share_inputs(Graph graph) { return Merger(std::move(graph)).run(); }

}  // namespace sureshot
