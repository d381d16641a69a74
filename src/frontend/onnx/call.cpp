#include "frontend/onnx/call.h"

#include <algorithm>

#include "frontend/onnx/tensor_loader.h"
#include "ops/require.h"

namespace sureshot::onnx {

Call::Call(const NodeProto& node, int64_t opset, std::vector<std::optional<Tensor>> inputs, Builder& builder,
           TensorLoader& loader)
    : node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      builder_(builder),
      loader_(loader),
      input_was_read_(inputs_.size()),
      attribute_was_read_(node.attributes.size()) {}

std::optional<Tensor> Call::optional_input(size_t i) {
  if (i >= inputs_.size()) return std::nullopt;
  input_was_read_[i] = true;
  return inputs_[i];
}

Tensor Call::input(size_t i) {
  if (const std::optional<Tensor> tensor = optional_input(i)) return *tensor;
  refuse("its input {} is missing", i);
}

std::vector<Tensor> Call::inputs() {
  std::vector<Tensor> all = {input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) all.push_back(input(i));
  return all;
}

std::vector<te::Scalar> Call::known_input(size_t i) {
  if (auto elements = builder_.known_elements(input(i))) return *std::move(elements);
  refuse(R"(its input "{}" must be known when compiling, but depends on the values of the model's inputs)",
         node_.inputs[i]);
}

te::Scalar Call::known_scalar(size_t i) {
  const Shape shape = input(i).shape();
  if (element_count(shape) != 1) {
    refuse(R"(its input "{}" must be a scalar, but is {})", node_.inputs[i], to_string(shape));
  }
  return known_input(i).front();
}

Integers Call::known_integers(size_t i) {
  ops::require_integer(input(i));
  Integers values;
  for (const te::Scalar& element : known_input(i)) values.push_back(element.integer);
  return values;
}

Shape Call::known_shape(size_t i) { return as_shape(known_integers(i)); }

std::optional<Tensor> Call::tensor(std::string_view name) {
  const std::optional<TensorProto> stored = find<TensorProto>(name);
  return stored ? std::optional(loader_.load(*stored)) : std::nullopt;
}

std::optional<Integers> Call::moved_integers(std::string_view name, int64_t since, size_t i) {
  if (opset_ < since) return find<Integers>(name);
  return optional_input(i) ? std::optional(known_integers(i)) : std::nullopt;
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) take(name);
}

void Call::finish() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i] || input_was_read_[i]) continue;
    refuse(R"(its input {}, "{}", is not supported in opset {})", i, node_.inputs[i], opset_);
  }
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (attribute_was_read_[i]) continue;
    refuse(R"(the attribute "{}" is not supported in opset {})", node_.attributes[i].name, opset_);
  }
}

const AttributeProto* Call::take(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  if (found == node_.attributes.end()) return nullptr;
  attribute_was_read_[found - node_.attributes.begin()] = true;
  return &*found;
}

Shape as_shape(const Integers& values) {
  Shape shape(values.begin(), values.end());
  if (std::ranges::any_of(values, [](int64_t value) { return value < 0; })) {
    refuse("the sizes {} cannot be negative", to_string(shape));
  }
  return shape;
}

}  // namespace sureshot::onnx
