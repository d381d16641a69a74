#include "graph/builder.h"

#include <algorithm>
#include <numeric>

#include "graph/evaluate.h"
#include "graph/join.h"
#include "graph/operands.h"
#include "support/arithmetic.h"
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

Tensor Builder::add(Value value) {
  checked_mul(element_count(value.shape).range().max, size_of(value.type));  // later stages count bytes
  const ValueId id = graph_.add(std::move(value));
  is_known_.push_back(false);
  note_if_known(id);
  return {*this, id};
}

void Builder::note_if_known(ValueId id) {
  const Node* node = graph_[id].node();
  is_known_[id] = node == nullptr ? graph_[id].constant() != nullptr
                                  : std::ranges::all_of(
                                        node->inputs, [&](ValueId input) { return bool(is_known_[input]); });
}

Tensor Builder::input(std::string name, DType type, Shape shape) {
  const Tensor tensor = add({is_half(type) ? DType::U16 : type, std::move(shape), {}, Input{}});
  graph_.inputs.push_back({std::move(name), tensor.id(), is_half(type) ? std::optional(type) : std::nullopt});
  return tensor;
}

Tensor Builder::constant(DType type, Shape shape, Bytes bytes) {
  if (is_half(type))
    return add({DType::F32, std::move(shape), {}, Constant{.bytes = std::move(bytes), .stored = type}});
  return add({type, std::move(shape), {}, Constant{std::move(bytes)}});
}

void Builder::output(std::string name, const Tensor& tensor, std::optional<DType> half) {
  graph_.outputs.push_back({std::move(name), tensor.id(), half});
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
  return add({type, shape, {}, std::move(node)});
}

void Builder::set_order(const Tensor& tensor, std::vector<int> order) {
  if (graph_[tensor.id()].node() != nullptr) graph_[tensor.id()].order = std::move(order);
}

Tensor Builder::join(const std::vector<Tensor>& parts, int axis) {
  std::vector<ValueId> ids;
  for (const Tensor& part : parts) ids.push_back(part.id());
  return add(join_of(graph_, ids, axis, {source_}));
}

std::set<ValueId> Builder::ancestors_of(const Tensor& tensor) const {
  std::set<ValueId> found;
  for (std::vector<ValueId> pending{tensor.id()}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (graph_[id].constant() != nullptr || !found.insert(id).second) continue;
    if (const Node* node = graph_[id].node())
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  return found;
}

void Builder::specialize(const Tensor& tensor) {
  if (is_known(tensor) || offers_.empty()) return;
  const std::set<ValueId> ancestors = ancestors_of(tensor);
  const auto is_open = [&](ValueId id) { return graph_[id].node() == nullptr && !offers_.contains(id); };
  if (std::ranges::any_of(ancestors, is_open)) return;

  for (Port& port : graph_.inputs) {
    if (!ancestors.contains(port.value)) continue;
    const ValueId unread = add(graph_[port.value]).id();  // the caller still gives it
    graph_[port.value].definition = Constant{offers_.at(port.value)};
    graph_.origin.specialized.push_back(port.name);
    port.value = unread;
  }
  for (ValueId id = 0; id < graph_.size(); ++id) note_if_known(id);
}

std::optional<std::vector<te::Scalar>> Builder::known_elements(const Tensor& tensor) {
  if (!is_known(tensor)) return std::nullopt;
  for (const ValueId id : ancestors_of(tensor)) {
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
