#include "frontend/operands.h"

#include <algorithm>

#include "frontend/advice.h"
#include "ops/require.h"
#include "support/misfit.h"
#include "te/visit.h"

namespace sureshot::frontend {
namespace {

Shape require_sizes(Shape shape) {
  if (std::ranges::any_of(shape, [](const Dim& size) { return size.most() < 0; }))
    refuse_shapes("the sizes {} cannot be negative", to_string(shape));
  return shape;
}

/// Whether a tensor is a few steps from the model's inputs, unlike a size that a network works out.
bool is_read_from_inputs(const Graph& graph, const std::vector<te::Expr>& elements) {
  return std::ranges::all_of(elements, [&](const te::Expr& element) {
    return std::ranges::all_of(te::find_all(element, te::Op::Load),
                               [&](const te::Expr& load) { return graph[load.id()].node() == nullptr; });
  });
}

std::vector<te::Expr> elements_of(const Tensor& tensor) {
  constexpr int64_t kMostElements = 4096;
  Builder& builder = tensor.builder();
  if (const auto known = builder.known_elements(tensor)) return {known->begin(), known->end()};
  const Dim count = element_count(tensor.shape());
  if (!count.is_constant() || count.value() > kMostElements)
    refuse("it cannot take a list of {} numbers that only a run knows", to_string(count));
  std::vector<te::Expr> elements;
  for (int64_t position = 0; position < count.value(); ++position)
    elements.push_back(builder.element(tensor, position));
  return elements;
}

te::Expr as_integer(Builder& builder, const te::Expr& number) {
  const std::optional<Dim> formula = builder.formula_for(number);
  return formula ? *formula : te::cast(DType::I64, number);
}

Shape as_sizes(Builder& builder, const std::vector<te::Expr>& integers) {
  Shape sizes;
  for (const te::Expr& integer : integers) {
    const std::optional<int64_t> constant = integer.as_integer();
    sizes.push_back(constant ? *constant : builder.size_from(integer));
  }
  return require_sizes(sizes);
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

void Operands::require_scalar(size_t i) {
  const Shape shape = input(i).shape();
  builder_.require_equal(
      element_count(shape), 1,
      fmt::format(R"(its input "{}" must be a scalar, but is {})", names_[i], to_string(shape)));
}

te::Scalar Operands::known_scalar(size_t i) {
  require_scalar(i);
  return known_input(i).front();
}

Integers Operands::known_integers(size_t i) {
  ops::require_integer(input(i));
  Integers values;
  for (const te::Scalar& element : known_input(i)) values.push_back(element.integer);
  return values;
}

/// Values are offered only to a compile for one run's inputs, after one for all has failed. What follows may
/// then need these sizes fixed.
std::vector<te::Expr> Operands::input_numbers(size_t i) {
  const Tensor tensor = input(i);
  const std::vector<te::Expr> elements = elements_of(tensor);
  if (std::ranges::none_of(elements, &te::Expr::varies) || !is_read_from_inputs(builder_.graph(), elements))
    return elements;
  builder_.specialize(tensor);
  return elements_of(tensor);
}

te::Expr Operands::input_number(size_t i) {
  require_scalar(i);
  return is_fixed(input(i).shape()) ? input_numbers(i).front() : builder_.element(input(i), 0);
}

std::vector<te::Expr> Operands::input_integers(size_t i) {
  ops::require_integer(input(i));
  std::vector<te::Expr> values = input_numbers(i);
  for (te::Expr& value : values) value = as_integer(builder_, value);
  return values;
}

te::Expr Operands::input_integer(size_t i) { return as_integer(builder_, input_number(i)); }

Shape Operands::input_sizes(size_t i) { return as_sizes(builder_, input_integers(i)); }

Shape Operands::input_shape(size_t i) {
  const std::vector<te::Expr> integers = input_integers(i);
  ops::require_allowed_rank(integers.size());
  return as_sizes(builder_, integers);
}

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

}  // namespace sureshot::frontend
