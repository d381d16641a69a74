#pragma once

#include "graph/constant.h"
#include "ops/gather.h"
#include "tests/common/random_quantized.h"

namespace sureshot::test {

/// As in a language model: embeddings, products with block weights that share them, and a last product with a
/// copy of the table, which may be reshaped, transposed or slightly different.
inline Graph random_tied_layers(Random& random) {
  constexpr int64_t kWidth = 32;
  const int64_t words = random.among({32, 37});
  Builder builder;
  const auto floats = [&](const Shape& shape) {
    return builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
  };
  const Tensor table = floats({words, kWidth});
  const Tensor x = ops::gather(table, builder.input("ids", DType::I64, {random.between(1, 3)}), 0);

  const int64_t bits = random.among({2, 4, 8});
  const int64_t block = random.among({8, 16, 32});
  const bool has_zeros = random.one_in(2);
  std::optional<Tensor> sum;
  for (const int64_t columns : {kWidth + 3, kWidth + 8, kWidth + 1}) {
    const Shape blocks{columns, kWidth / block};
    const int64_t size = columns * kWidth * bits / 8;
    const Tensor scales = ops::reshape(floats({element_count(blocks)}), blocks);
    const Tensor weights = ops::decode(
        {{builder.constant(DType::U8, {size}, random_bytes(random, size)), {columns, kWidth}, bits},
         scales,
         has_zeros ? floats(blocks) : ops::scalar_like(scales, 1 << (bits - 1)),
         1,
         block});
    const Tensor part = ops::slice(ops::matmul(x, ops::transpose_matrices(weights)), {{1, 1, kWidth}});
    sum = sum ? ops::add(*sum, part) : part;
  }

  const Bytes bytes = plain_bytes(builder.graph()[table.id()]);
  const auto* elements = reinterpret_cast<const float*>(bytes.data());
  const bool is_transposed = random.one_in(2);
  std::vector<float> copy(words * kWidth);
  for (int64_t i = 0; i < words * kWidth; ++i)
    copy[is_transposed ? i % kWidth * words + i / kWidth : i] = elements[i];
  if (random.one_in(3)) copy[random.between(0, words * kWidth - 1)] += 1;
  const Tensor head =
      builder.constant(DType::F32, is_transposed ? Shape{kWidth, words} : Shape{words * kWidth}, Bytes(copy));
  builder.output(
      "y", ops::matmul(sum.value(),
                       is_transposed ? head : ops::transpose_matrices(ops::reshape(head, {words, kWidth}))));
  return std::move(builder).finish();
}

}  // namespace sureshot::test
