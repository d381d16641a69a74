#include "graph/builder.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/evaluate.h"
#include "graph/operands.h"
#include "support/error.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

std::vector<int> axes_from(size_t first, size_t count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace

DType Tensor::type() const { return builder_->graph()[id_].type; }
Shape Tensor::shape() const { return builder_->graph()[id_].shape; }
Dim Tensor::dim(int axis) const { return builder_->graph()[id_].shape.at(axis); }
int Tensor::rank() const { return static_cast<int>(builder_->graph()[id_].shape.size()); }

te::Expr Tensor::operator()(te::Indices indices) const {
  CHECK_EQ(static_cast<int>(indices.size()), rank());
  return te::load(id_, type(), std::move(indices));
}

Tensor Builder::input(std::string name, DType type, Shape shape) {
  const ValueId id = graph_.add({type, std::move(shape), {}, Input{}});
  graph_.inputs.push_back({std::move(name), id});
  return {*this, id};
}

Tensor Builder::constant(DType type, Shape shape, Bytes bytes) {
  return {*this, graph_.add({type, std::move(shape), {}, Constant{std::move(bytes)}})};
}

void Builder::output(std::string name, const Tensor& tensor) {
  graph_.outputs.push_back({std::move(name), tensor.id()});
}

Tensor Builder::compute(const Shape& shape, const Element& element) {
  return reduce(shape, te::Reducer::None, {},
                [&](const te::Indices& at, const te::Indices&) { return element(at); });
}

Tensor Builder::reduce(const Shape& shape, te::Reducer reducer, const Shape& extents, const Term& term) {
  te::Stage stage{axes_from(0, shape.size()), axes_from(shape.size(), extents.size()), reducer};
  stage.body = term(te::as_indices(stage.axes), te::as_indices(stage.reduced));
  const DType type = stage.body.type();
  if (element_count(shape) == 0) return constant(type, shape, {});
  if (element_count(extents) == 0) {
    return compute(shape, [&](const te::Indices&) { return te::identity_of(reducer, type); });
  }

  te::Program program{shape, {std::move(stage)}};
  program.extents.insert(program.extents.end(), extents.begin(), extents.end());
  Node node = node_over_operands(te::simplify(std::move(program)), {source_});
  return {*this, graph_.add({type, shape, {}, std::move(node)})};
}

void Builder::set_order(const Tensor& tensor, std::vector<int> order) {
  if (graph_[tensor.id()].node() != nullptr) graph_[tensor.id()].order = std::move(order);
}

void Builder::mark_join(const Tensor& tensor, const std::vector<Tensor>& parts, int axis) {
  Node* node = graph_[tensor.id()].node();
  if (node == nullptr) return;

  // A join lists every part, in order, even one that stands in it twice.
  const te::Program program = program_over_values(*node);
  node->inputs.clear();
  for (const Tensor& part : parts) node->inputs.push_back(part.id());
  node->program = rewrite_loads(program, [&](const te::Expr& load) {
    return load.with_id(static_cast<int>(std::ranges::find(node->inputs, load.id()) - node->inputs.begin()));
  });
  node->joins_along = axis;
}

std::optional<std::vector<te::Scalar>> Builder::known_elements(const Tensor& tensor) {
  std::set<ValueId> needed;
  for (std::vector<ValueId> pending{tensor.id()}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (graph_[id].constant() != nullptr || !needed.insert(id).second) continue;
    const Node* node = graph_[id].node();
    if (node == nullptr) return std::nullopt;
    pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  for (const ValueId id : needed) {
    graph_[id].definition = evaluate(graph_, *graph_[id].node());
    graph_[id].order.clear();
  }

  const Bytes bytes = plain_bytes(graph_[tensor.id()]);
  std::vector<te::Scalar> elements;
  for (size_t offset = 0; offset < bytes.size(); offset += size_of(tensor.type())) {
    elements.push_back(te::Scalar::read(tensor.type(), bytes.data() + offset));
  }
  return elements;
}

}  // namespace sureshot
