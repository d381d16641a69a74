// Constants and shapes.

#include <array>

#include "frontend/tensorflow/converters.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

Bytes listed_bytes(const TensorProto& tensor, DType type) {
  if (tensor.pieces.size() == 1 && tensor.integers.empty()) return tensor.pieces.front();
  std::vector<std::byte> bytes;
  for (const Bytes& piece : tensor.pieces)
    bytes.insert(bytes.end(), piece.span().begin(), piece.span().end());
  for (const int64_t integer : tensor.integers) {
    bytes.resize(bytes.size() + size_of(type));
    te::Scalar::of_integer(is_half(type) ? DType::U16 : type, integer).write(&*(bytes.end() - size_of(type)));
  }
  return Bytes(std::move(bytes));
}

Results constant(Call& node) {
  const auto tensor = node.required<TensorProto>("value");
  const DType type = element_type(tensor.type);
  const Shape shape = frontend::as_shape(tensor.shape.dims);
  const Bytes bytes = listed_bytes(tensor, type);
  const int64_t count = static_cast<int64_t>(bytes.size()) / size_of(type);
  const Dim all = element_count(shape);
  if (!tensor.is_listed || count >= all.value())
    return frontend::add_constant(node.builder(), type, shape, bytes);

  if (count == 0)
    return Typed{ops::full(node.builder(), shape, te::Scalar::of_real(is_half(type) ? DType::F32 : type, 0)),
                 type};
  const Tensor listed = frontend::add_constant(node.builder(), type, {count}, bytes).tensor;
  return Typed{
      node.builder().compute(
          shape, [&](const te::Indices& at) { return listed({min(te::flat_index(at, shape), count - 1)}); }),
      type};
}

Results placeholder_with_default(Call& node) {
  node.ignore({"shape"});
  return node.input(0);
}

Results fill(Call& node) {
  node.ignore({"index_type"});
  return ops::broadcast_to(ops::reshape(node.input(1), {}), node.input_shape(0));
}

template <int kValue>
Results filled_like(Call& node) {
  const Tensor x = node.input(0);
  return ops::full(node.builder(), x.shape(), te::Scalar::of_real(x.type(), kValue));
}

Results range(Call& node) {
  const std::array bounds{node.input_number(0), node.input_number(1), node.input_number(2)};
  return ops::range(node.builder(), bounds[0], bounds[1], bounds[2], bounds[0].type());
}

Tensor as_output_type(Call& node, const Shape& values) {
  return ops::cast(ops::sizes(node.builder(), values), node.type("out_type", DType::I32));
}

Results shapes(Call& node) {
  std::vector<Tensor> all;
  for (const Tensor& x : node.inputs()) all.push_back(as_output_type(node, x.shape()));
  return all;
}

Results size(Call& node) {
  return ops::reshape(as_output_type(node, {element_count(node.input(0).shape())}), {});
}
Results rank(Call& node) { return ops::reshape(as_output_type(node, {node.input(0).rank()}), {}); }

constexpr auto kConverters = std::to_array<Converter>({
    {"Const", constant},
    {"Fill", fill},
    {"OnesLike", filled_like<1>},
    {"PlaceholderWithDefault", placeholder_with_default},
    {"Range", range},
    {"Rank", rank},
    {"Shape", shapes},
    {"ShapeN", shapes},
    {"Size", size},
    {"ZerosLike", filled_like<0>},
});

}  // namespace

std::span<const Converter> source_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
