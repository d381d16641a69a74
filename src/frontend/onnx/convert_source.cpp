// Operators whose result follows from attributes and shapes alone.

#include <algorithm>
#include <array>

#include "frontend/onnx/converters.h"
#include "ops/create.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

Results constant(Call& node) {
  Builder& builder = node.builder();
  if (const auto value = node.tensor("value")) return *value;
  if (const auto value = node.find<int64_t>("value_int")) {
    return ops::scalar(builder, te::Scalar::of_integer(DType::I64, *value));
  }
  if (const auto value = node.find<float>("value_float")) {
    return ops::scalar(builder, te::Scalar::of_real(DType::F32, *value));
  }
  if (const auto values = node.find<Integers>("value_ints")) return ops::integers(builder, *values);
  if (const auto values = node.find<std::vector<float>>("value_floats")) {
    return builder.constant(DType::F32, {std::ssize(*values)}, Bytes(*values));
  }
  refuse("only dense constants of numbers are supported");
}

Results constant_of_shape(Call& node) {
  const Shape shape = node.input_shape(0);
  if (const auto value = node.tensor("value"))
    return Typed{ops::broadcast_to(ops::reshape(value->tensor, {}), shape), value->type};
  return ops::full(node.builder(), shape, te::Scalar::of_real(DType::F32, 0));
}

Results range(Call& node) {
  node.ignore({"stash_type"});  // 16-bit floats are always computed in float32
  const std::array bounds{node.input_number(0), node.input_number(1), node.input_number(2)};
  return ops::range(node.builder(), bounds[0], bounds[1], bounds[2]);
}

Results shape(Call& node) {
  const Shape dims = node.input(0).shape();
  const int64_t rank = std::ssize(dims);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(node.integer("start", 0));
  const int64_t end = std::max(start, clamped(node.integer("end", rank)));
  return ops::sizes(node.builder(), {dims.begin() + start, dims.begin() + end});
}

Results size(Call& node) {
  return ops::reshape(ops::sizes(node.builder(), {element_count(node.input(0).shape())}), {});
}

Results eye_like(Call& node) {
  const Typed x = node.typed_input(0);
  ops::require_rank(x.tensor, 2);
  const int64_t diagonal = node.integer("k", 0);
  const Tensor is_one = node.builder().compute(
      x.tensor.shape(), [&](const te::Indices& at) { return equal(at[1] - at[0], diagonal); });
  return frontend::cast(is_one, node.type("dtype", x.type));
}

Results optional_has_element(Call& node) {
  return ops::scalar(node.builder(), te::Scalar::of_integer(DType::Bool, node.optional_input(0) ? 1 : 0));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Constant", constant, "", Takes::Packed},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like},
    {"OptionalHasElement", optional_has_element},
    {"Range", range},
    {"Shape", shape},
    {"Size", size},
});

}  // namespace

std::span<const Converter> source_converters() { return kConverters; }

}  // namespace sureshot::onnx
