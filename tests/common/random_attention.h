#pragma once

#include <limits>

#include "driver/compile.h"
#include "ops/attention.h"
#include "te/attention.h"
#include "tests/common/pickers.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {

/// The first queries see no key, and so weigh all alike.
inline Tensor with_finite_window(const Tensor& scores) {
  return scores.builder().compute(scores.shape(), [&](const te::Indices& at) {
    const te::Expr lowest = te::constant(DType::F32, std::numeric_limits<float>::lowest());
    return select(at[3] + 2 <= at[2] && at[2] < at[3] + 14, scores(at), lowest);
  });
}

/// With awkward sizes, shared heads, masks of each shape, and prologues and epilogues.
inline Graph random_attention(Random& random) {
  Builder builder;
  const auto input = [&](const Shape& shape) {
    return builder.input("x" + std::to_string(builder.graph().inputs.size()), DType::F32, shape);
  };
  const auto operand = [&](const Shape& shape) {
    if (!random.one_in(3)) return input(shape);
    return builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
  };
  const int64_t batch = random.between(1, 2);
  const int64_t shared = random.between(1, 2);
  const int64_t heads = shared * random.between(1, 2);
  const int64_t queries = random.among({1, 2, 7, 16, 21, 37});
  const int64_t keys = random.among({2, 5, 16, 35, 70});
  const int64_t depth = random.among({2, 4, 7, 12});

  Tensor q = ops::split_heads(input({batch, queries, heads * depth}), heads);
  Tensor k = ops::split_heads(operand({batch, keys, shared * depth}), shared);
  if (keys % 5 == 0 && random.one_in(2)) {  // they come in another order, so that two axes count them
    const Tensor grid = ops::transpose(input({batch, shared, 5, keys / 5, depth}), {0, 1, 3, 2, 4});
    k = ops::reshape(grid, {batch, shared, keys, depth});
  }
  if (random.one_in(4)) q = ops::tanh(q);
  if (random.one_in(3)) k = random.one_in(2) ? ops::scale(k, 0.5) : ops::relu(k);
  Tensor scores = ops::attention_scores(q, k, 2.0);
  if (!random.one_in(4))
    scores = ops::add(
        scores, operand({random.among<int64_t>({1, heads}), random.among<int64_t>({1, queries}), keys}));
  if (random.one_in(3))
    scores = keys % 2 == 0 ? ops::mask_distant(scores, [](const te::Expr&) { return 0; }, {.after = 0})
                           : with_finite_window(scores);

  // The first queries lie before all keys, and so see none.
  const auto windowed = [&] {
    return ops::attention_weights(ops::mask_distant(scores, [](const te::Expr& b) { return b - 3; }, {9, 1}));
  };
  const Tensor weights = random.one_in(3) ? windowed() : ops::softmax(scores, {3});
  Tensor y = ops::attend(weights, operand({batch, shared, keys, random.among({1, 2, 8, 13, 20})}));
  if (random.one_in(2)) y = ops::add(y, operand(y.shape()));
  builder.output("y", random.one_in(8) ? ops::merge_heads(y) : y);
  return std::move(builder).finish();
}

}  // namespace sureshot::test
