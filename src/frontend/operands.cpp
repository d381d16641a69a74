#include "frontend/operands.h"

#include <algorithm>

#include "ops/require.h"
#include "support/error.h"

namespace sureshot::frontend {

Results::Results(const std::vector<Typed>& several) {
  for (const auto& [tensor, type] : several) {
    tensors.push_back(tensor);
    types.push_back(type);
  }
}

Operands::Operands(Builder& builder, std::vector<std::string_view> names,
                   std::vector<std::optional<Typed>> values)
    : builder_(builder), names_(std::move(names)), values_(std::move(values)), was_read_(values_.size()) {}

Typed Operands::typed_input(size_t i) {
  if (!optional_input(i)) refuse("its input {} is missing", i);
  return values_[i].value();
}

std::optional<Tensor> Operands::optional_input(size_t i) {
  if (i >= values_.size() || !values_[i]) return std::nullopt;
  was_read_[i] = true;
  return values_[i]->tensor;
}

std::vector<Typed> Operands::typed_inputs(size_t first, size_t spare) {
  std::vector<Typed> all;
  for (size_t i = first; i + spare < values_.size(); ++i) all.push_back(typed_input(i));
  return all;
}

std::vector<Tensor> Operands::inputs(size_t spare) {
  std::vector<Tensor> all = {input(0)};
  for (const Typed& other : typed_inputs(1, spare)) all.push_back(other.tensor);
  return all;
}

std::vector<te::Scalar> Operands::known_input(size_t i) {
  const Tensor tensor = input(i);
  return require_known(tensor, fmt::format(R"(its input "{}")", names_[i]));
}

te::Scalar Operands::known_scalar(size_t i) {
  const Shape shape = input(i).shape();
  if (element_count(shape) != 1)
    refuse(R"(its input "{}" must be a scalar, but is {})", names_[i], to_string(shape));
  return known_input(i).front();
}

Integers Operands::known_integers(size_t i) {
  ops::require_integer(input(i));
  Integers values;
  for (const te::Scalar& element : known_input(i)) values.push_back(element.integer);
  return values;
}

Shape Operands::known_shape(size_t i) { return as_shape(known_integers(i)); }

std::vector<Typed> Operands::conclude(const Results& results) const {
  std::optional<DType> first_float;
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!values_[i]) continue;
    if (!was_read_[i]) refuse(R"(its input {}, "{}", is not supported)", i, names_[i]);
    if (!first_float && is_float(values_[i]->type)) first_float = values_[i]->type;
  }
  std::vector<Typed> typed(results.tensors.begin(), results.tensors.end());
  for (size_t i = 0; i < typed.size(); ++i) {
    if (i < results.types.size()) {
      typed[i].type = results.types[i];
    } else if (typed[i].type == DType::F32 && first_float && is_half(*first_float)) {
      typed[i].type = *first_float;
    }
  }
  return typed;
}

std::vector<te::Scalar> require_known(const Tensor& tensor, std::string_view what) {
  tensor.builder().specialize(tensor);
  if (auto elements = tensor.builder().known_elements(tensor)) return *std::move(elements);
  refuse("{} must be known when compiling, but depends on the values of the model's inputs", what);
}

Shape as_shape(const Integers& values) {
  Shape shape(values.begin(), values.end());
  if (std::ranges::any_of(values, [](int64_t value) { return value < 0; }))
    refuse("the sizes {} cannot be negative", to_string(shape));
  return shape;
}

}  // namespace sureshot::frontend
