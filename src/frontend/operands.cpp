#include "frontend/operands.h"

#include <algorithm>
#include <array>

#include "frontend/advice.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::frontend {
namespace {

Shape require_sizes(Shape shape) {
  if (std::ranges::any_of(shape, [](const Dim& size) { return size.most() < 0; }))
    refuse("the sizes {} cannot be negative", to_string(shape));
  return shape;
}

}  // namespace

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

Shape Operands::known_sizes(size_t i) {
  ops::require_integer(input(i));
  if (std::optional<Shape> sizes = builder_.known_sizes(input(i))) return *std::move(sizes);
  const Integers values = known_integers(i);
  return {values.begin(), values.end()};
}

Dim Operands::known_size(size_t i) {
  const std::optional<Shape> sizes = builder_.known_sizes(input(i));
  return sizes && sizes->size() == 1 ? sizes->front() : known_integer(i);
}

Shape Operands::known_shape(size_t i) { return require_sizes(known_sizes(i)); }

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
  refuse_unknown(tensor, what);
}

Shape as_shape(const Integers& values) { return require_sizes({values.begin(), values.end()}); }

Tensor range_of(Operands& node, DType counted_in) {
  Builder& builder = node.builder();
  const auto whole = [&](size_t i) -> std::optional<Dim> {
    const Tensor bound = node.input(i);
    const auto down = builder.known_sizes(is_float(bound.type()) ? ops::floor(bound) : bound);
    const auto up = builder.known_sizes(is_float(bound.type()) ? ops::ceil(bound) : bound);
    return down && down->size() == 1 && down == up ? std::optional(down->front()) : std::nullopt;
  };
  if (!builder.is_known(node.input(0)) || !builder.is_known(node.input(1))) {
    const std::optional<Dim> start = whole(0), limit = whole(1), step = whole(2);
    if (start && limit && step)
      return ops::range(builder, node.input(0).type(), *start, *limit, step->value());
  }
  const std::array bounds = {node.known_scalar(0), node.known_scalar(1), node.known_scalar(2)};
  return ops::range(builder, bounds[0], bounds[1], bounds[2], counted_in);
}

}  // namespace sureshot::frontend
