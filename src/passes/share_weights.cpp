#include "passes/share_weights.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "graph/join.h"
#include "graph/operands.h"
#include "graph/segments.h"
#include "ops/axes.h"
#include "passes/inline_views.h"
#include "passes/products.h"
#include "passes/prune.h"
#include "te/linear.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;

/// With more rows than this, a product's arithmetic hides the reading of its weights.
constexpr int64_t kMostRows = 16;

struct Member {
  ValueId id;
  Product product;
};

/// The load of member `m`, if all take evenly spaced parts of one tensor.
std::optional<Expr> strided_load(const std::vector<Member>& members, const Expr& m) {
  const Expr& first = members[0].product.data;
  te::Indices at;
  for (size_t axis = 0; axis < first.args().size(); ++axis) {
    const auto distance = [&](size_t i) {
      return te::linearize(members[i].product.data.arg(axis) - first.arg(axis));
    };
    for (size_t i = 1; i < members.size(); ++i) {
      if (members[i].product.data.id() != first.id() || !distance(i).terms.empty() ||
          distance(i).constant != distance(1).constant * i)
        return std::nullopt;
    }
    at.push_back(first.arg(axis) + m * distance(1).constant);
  }
  return first.with_args(at);
}

/// The load of member `m` from a new concatenation, if all take their own tensors alike.
std::optional<Expr> joined_load(Graph& graph, const std::vector<Member>& members, const Expr& m) {
  const Expr& first = members[0].product.data;
  const Value part = graph[first.id()];
  std::vector<ValueId> parts;
  for (const Member& member : members) {
    parts.push_back(member.product.data.id());
    if (member.product.data.with_id(first.id()) != first) return std::nullopt;
  }
  if (part.shape.empty()) return std::nullopt;
  const ValueId joined = graph.add(join_of(graph, parts, 0, graph[members[0].id].node()->sources));
  te::Indices at(first.args().begin(), first.args().end());
  at[0] = at[0] + m * part.shape[0];
  return te::load(joined, part.type, at);
}

/// The merged product has an axis for the members before its others.
void merge(Graph& graph, const std::vector<Member>& members) {
  const Product& first = members[0].product;
  const Expr m = te::var(-1);
  std::optional<Expr> data = strided_load(members, m);
  if (!data) data = joined_load(graph, members, m);
  if (!data) return;

  te::Program program = first.program;
  te::Stage& stage = program.stages.back();
  Value merged = graph[members[0].id];
  stage.body = te::rewrite(first.body_with(first.data, *data), [](const Expr& node) {
    return node.op() == te::Op::Var ? te::var(node.id() + 1) : node;
  });
  for (std::vector<int>* axes : {&stage.axes, &stage.reduced, &merged.order}) {
    for (int& axis : *axes) ++axis;
  }
  stage.axes.insert(stage.axes.begin(), 0);
  if (!merged.order.empty()) merged.order.insert(merged.order.begin(), 0);
  program.extents.insert(program.extents.begin(), std::ssize(members));
  merged.shape = program.shape();

  std::vector<ValueId> ids;
  for (const Member& member : members) ids.push_back(member.id);
  merged.definition = node_over_operands(te::simplify(program), sources_of(graph, ids));
  const ValueId whole = graph.add(std::move(merged));
  for (size_t i = 0; i < ids.size(); ++i) {
    te::Indices at = te::as_indices(first.program.stages.back().axes);
    at.insert(at.begin(), i);
    make_view(graph, ids[i], whole, at);
  }
}

}  // namespace

Graph share_weights(Graph graph) {
  using Key = std::tuple<int, int, te::Fingerprint, std::string, std::string>;
  std::map<Key, size_t> numbers;
  std::vector<std::vector<Member>> groups;
  const std::vector<int> segments = segments_of(graph);
  std::vector<int> depths(graph.size());  // the most reductions on a way to each value
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node* node = graph[id].node();
    if (node == nullptr) continue;
    for (const ValueId input : node->inputs) depths[id] = std::max(depths[id], depths[input]);
    if (node->program.stages.back().reducer != te::Reducer::None) ++depths[id];

    const std::optional<Product> product = match_product(graph, id);
    if (!product || element_count(ops::with_axis(graph[id].shape, product->column, 1)).planned() > kMostRows)
      continue;
    const Expr form = product->body_with(product->data, te::read(0, product->data.type(), {}));
    const Key key{segments[id], depths[id], form.fingerprint(), to_string(node->program.extents),
                  to_string(graph[product->data.id()].shape)};
    const size_t number = numbers.emplace(key, numbers.size()).first->second;
    groups.resize(numbers.size());
    groups[number].push_back({id, *product});
  }
  const ValueId before = graph.size();
  for (const std::vector<Member>& members : groups) {
    if (members.size() > 1) merge(graph, members);
  }
  return graph.size() == before ? std::move(graph) : inline_views(prune(std::move(graph)));
}

}  // namespace sureshot
