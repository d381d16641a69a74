#include "graph/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "graph/evaluate.h"
#include "graph/join.h"
#include "graph/operands.h"
#include "support/arithmetic.h"
#include "support/limits.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot {
namespace {

std::vector<int> axes_from(size_t first, size_t count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// A total that has passed its limit stays there.
bool exceeds(int64_t& total, int64_t more, int64_t limit) {
  total = std::min(total + std::min(more, limit + 1), limit + 1);
  return total > limit;
}

void require_modest(const Shape& shape, int64_t element_bytes) {
  if (most_points(shape) * element_bytes > limits::kBytes)
    refuse("a tensor of the shape {} is too large: the most is 1 TiB", to_string(shape));
}

/// The C API would cut it short.
void require_no_nul(const std::string& name) {
  if (name.find('\0') != std::string::npos)
    refuse("the name {:?} has a NUL character, which that of an input or an output may not", name);
}

}  // namespace

DType Tensor::type() const { return builder_->graph()[id_].type; }
Shape Tensor::shape() const { return builder_->graph()[id_].shape; }
Dim Tensor::dim(int axis) const { return builder_->graph()[id_].shape.at(axis); }
int Tensor::rank() const { return static_cast<int>(builder_->graph()[id_].shape.size()); }

te::Expr Tensor::operator()(te::Indices indices) const {
  CHECK_EQ(static_cast<int>(indices.size()), rank());
  const auto formulas = builder_->formulas_.find(id_);
  if (formulas != builder_->formulas_.end() && formulas->second.size() == 1) return formulas->second.front();
  return te::load(id_, type(), std::move(indices));
}

Tensor Builder::add(Value value) {
  require_modest(value.shape, size_of(value.type));
  if (graph_.size() >= limits::kValues) refuse("the graph comes to more than {} tensors", limits::kValues);
  const ValueId id = graph_.add(std::move(value));
  is_known_.push_back(false);
  if (!graph_.symbols.empty() && graph_[id].node() != nullptr) fold_formulas(id);
  note_if_known(id);
  return {*this, id};
}

/// Such a value needs no inputs. If its symbols cancel or are not chosen, it is a constant.
void Builder::fold_formulas(ValueId id) {
  const Node node = *graph_[id].node();
  const auto is_small = [](const Shape& shape) {
    return is_fixed(shape) && element_count(shape).value() <= kMostFormulas;
  };
  const auto has_formulas = [&](ValueId input) { return formulas_.contains(input); };
  const auto is_at_hand = [&](ValueId input) {
    return has_formulas(input) || (is_known_[input] && is_small(graph_[input].shape));
  };
  if (node.program.is_procedure() || !is_small(node.program.extents) ||
      !std::ranges::all_of(node.inputs, is_at_hand) ||
      (te::is_fixed(node.program) && std::ranges::none_of(node.inputs, has_formulas)))
    return;

  std::vector<Formulas> operands;
  for (const ValueId input : node.inputs) {
    const std::vector<te::Scalar> known = known_elements({*this, input}).value_or(std::vector<te::Scalar>());
    operands.push_back(has_formulas(input) ? formulas_.at(input) : Formulas(known.begin(), known.end()));
  }
  const std::optional<Formulas> formulas = evaluate_formulas(graph_, node, operands);
  if (!formulas) return;
  const Shape shape = graph_[id].shape;
  te::Stage stage{axes_from(0, shape.size())};
  stage.body = formula_at(*formulas, te::flat_index(te::as_indices(stage.axes), shape));
  graph_[id].definition = Node{{}, te::simplify({shape, {stage}}), node.sources};
  if (stage.body.has_symbols()) formulas_.emplace(id, *formulas);
}

bool Builder::depends_on_inputs(const Tensor& tensor) const {
  return std::ranges::any_of(ancestors_of(tensor), [&](ValueId id) { return graph_[id].node() == nullptr; });
}

std::optional<Shape> Builder::known_sizes(const Tensor& tensor) {
  Shape sizes;
  if (const auto elements = known_elements(tensor)) {
    for (const te::Scalar& element : *elements) sizes.emplace_back(element.cast(DType::I64).integer);
    return sizes;
  }
  const Dim count = element_count(tensor.shape());
  if (!count.is_constant() || count.value() > kMostFormulas) return std::nullopt;
  for (int64_t position = 0; position < count.value(); ++position) {
    const std::optional<Dim> size = formula_for(element(tensor, position));
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

void Builder::count_unrolled_nodes(int64_t nodes) {
  if (exceeds(unrolled_nodes_, nodes, limits::kUnrolledNodes))
    refuse("loops and calls are unrolled, and the model's come to more than {} nodes",
           limits::kUnrolledNodes);
}

void Builder::count_shape_steps(int64_t steps) {
  if (exceeds(shape_steps_, steps, limits::kShapeSteps))
    refuse("what must be known when compiling takes more than {} steps to fold", limits::kShapeSteps);
}

Graph Builder::finish() && {
  std::ranges::copy(script_.effects(), std::back_inserter(graph_.outputs));
  graph_.script = script_.end_block();
  return std::move(graph_);
}

void Builder::note_if_known(ValueId id) {
  const Node* node = graph_[id].node();
  is_known_[id] = node == nullptr
                      ? graph_[id].constant() != nullptr
                      : te::is_fixed(node->program) && std::ranges::all_of(node->inputs, [&](ValueId input) {
                          return bool(is_known_[input]);
                        });
}

Tensor Builder::input(std::string name, DType type, Shape shape) {
  require_no_nul(name);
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
  require_no_nul(name);
  graph_.outputs.push_back({std::move(name), tensor.id(), half});
}

Tensor Builder::compute(const Shape& shape, const Element& element) {
  return reduce(shape, te::Reducer::None, {},
                [&](const te::Indices& at, const te::Indices&) { return element(at); });
}

Tensor Builder::reduce(const Shape& shape, te::Reducer reducer, const Shape& extents, const Term& term) {
  require_modest(shape, 1);
  if (most_points(extents) > limits::kSteps / most_points(shape))
    refuse("it takes more than 2^52 steps: {} for each of {}", to_string(extents), to_string(shape));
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

Tensor Builder::procedure(DType type, const Shape& shape, const Shape& lines, const Line& write) {
  require_modest(shape, 1);
  if (element_count(shape) == 0) return constant(type, shape, {});
  te::Procedure procedure(type, shape, lines);
  write(procedure, procedure.line());
  Node node = node_over_operands(te::simplify(std::move(procedure).finish()), {source_});
  return add({type, shape, axes_from(0, shape.size()), std::move(node)});
}

void Builder::set_order(const Tensor& tensor, std::vector<int> order) {
  if (graph_[tensor.id()].node() != nullptr) graph_[tensor.id()].order = std::move(order);
}

void Builder::allow_bytes_with(const Tensor& weights, bool is_allowed) {
  if (!is_allowed) strict_weights_.insert(weights.id());
  if (auto* constant = std::get_if<Constant>(&graph_[weights.id()].definition))
    constant->may_meet_bytes = !strict_weights_.contains(weights.id());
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
  const std::set<ValueId> ancestors = ancestors_of(tensor);
  if (const int64_t count = element_count(tensor.shape()).value(); count > kMostFormulas)
    count_shape_steps(count);
  for (const ValueId id : ancestors) {
    const te::Program& program = graph_[id].node()->program;
    count_shape_steps(program.steps_of(program.stages.back()).value());
  }
  for (const ValueId id : ancestors) {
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
