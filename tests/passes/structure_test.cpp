// What the passes should achieve, and the rewrites that only look safe. random_graph_test checks the values.

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "te/visit.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

class Passes : public testing::Test {
 protected:
  Tensor image(int64_t channels) { return builder_.input("x", DType::F32, {1, channels, 9, 9}); }
  Tensor matrix(const std::string& name) { return builder_.input(name, DType::F32, {12, 32}); }

  Tensor weights(const Shape& shape) {
    return builder_.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  Tensor conv(const Tensor& x, int64_t channels) {
    const ops::Window window{.size = 3, .pad_before = 1, .pad_after = 1};
    return ops::conv(x, weights({channels, x.dim(1), 3, 3}), std::nullopt, {window, window}, 1);
  }

  Tensor norm(const Tensor& x) {
    const Shape each{x.dim(1)};
    return ops::batch_norm(x, weights(each), weights(each), weights(each), ops::abs(weights(each)), 1);
  }

  std::vector<Launch> launches(const std::vector<Tensor>& outputs) {
    for (const Tensor& output : outputs) builder_.output(std::to_string(output.id()), output);
    return prepare(builder_.graph(), {}).pipeline.launches;
  }

  static size_t multiplications_in_last_stage(const Launch& launch) {
    const auto products = te::find_all(launch.kernel.program.stages.back().body, te::Op::Mul);
    return std::ranges::count(products, DType::F32, &te::Expr::type);
  }

 private:
  Builder builder_;
  Random random_{0};
};

TEST_F(Passes, FoldABatchNormIntoTheWeightsAndFuseTheRest) {
  const Tensor x = image(8);
  const std::vector<Launch> result = launches({ops::relu(ops::add(norm(conv(x, 8)), x))});
  ASSERT_EQ(result.size(), 1);
  EXPECT_EQ(multiplications_in_last_stage(result[0]), 0);
}

TEST_F(Passes, DoNotFoldAScaleAcrossARelu) {
  const std::vector<Launch> result = launches({norm(ops::relu(conv(image(8), 8)))});
  ASSERT_EQ(result.size(), 1);
  EXPECT_EQ(multiplications_in_last_stage(result[0]), 1);
}

TEST_F(Passes, DoNotFoldAScaleIntoAResultWithASecondReader) {
  const Tensor y = conv(image(8), 8);
  const std::vector<Launch> result = launches({norm(y), y});
  ASSERT_EQ(result.size(), 2);
  EXPECT_EQ(multiplications_in_last_stage(result[1]), 1);
}

TEST_F(Passes, RunADenseBlockInOneBufferWithPrologues) {
  Tensor x = conv(image(3), 16);
  for (int layer = 0; layer < 3; ++layer) x = ops::concat({x, conv(ops::relu(norm(x)), 8)}, 1);
  const std::vector<Launch> result = launches({conv(x, 4)});
  ASSERT_EQ(result.size(), 5);
  for (size_t i = 1; i < 4; ++i) EXPECT_EQ(result[i].output.storage, result[0].output.storage);
}

TEST_F(Passes, MakeOneKernelOfAResidualAndItsNorm) {
  EXPECT_EQ(launches({ops::standardize(ops::add(matrix("a"), matrix("b")), {1}, 1e-5).value}).size(), 1);
}

TEST_F(Passes, LeaveNoCopyForTheHeadsOfAttention) {
  const Tensor x = matrix("x");
  const auto heads = [&](const ops::Axes& order) {
    return ops::transpose(ops::reshape(ops::matmul(x, weights({32, 32})), {12, 2, 16}), order);
  };
  const Tensor scores = ops::softmax(ops::matmul(heads({1, 0, 2}), heads({1, 2, 0})), {2});
  EXPECT_EQ(launches({scores}).size(), 3);  // queries and keys are one product
}

TEST_F(Passes, MergeProductsOfOneInputWithTheirEpilogues) {
  const Tensor x = image(8);
  const Tensor a = ops::relu(norm(conv(x, 300)));
  const Tensor b = ops::relu(norm(conv(x, 250)));
  const std::vector<Launch> result = launches({conv(a, 4), conv(b, 4)});
  ASSERT_EQ(result.size(), 3);
  EXPECT_EQ(element_count(result[0].kernel.output.shape), 81 * 550);
  EXPECT_EQ(result[1].step, result[2].step);
}

TEST_F(Passes, DoNotMergeLargeProductsWhoseEpiloguesDiffer) {
  const Tensor x = image(8);
  EXPECT_EQ(launches({conv(ops::relu(conv(x, 300)), 4), conv(ops::tanh(conv(x, 300)), 4)}).size(), 4);
}

TEST_F(Passes, DoNotJoinWeightsThatAreAlsoUsedApart) {
  const Tensor x = matrix("x");
  const Tensor shared = weights({32, 32});
  const Tensor y = ops::add(ops::matmul(x, shared), ops::matmul(x, weights({32, 32})));
  for (const Launch& launch : launches({ops::matmul(y, shared)}))
    EXPECT_EQ(element_count(launch.kernel.output.shape), 12 * 32);
}

TEST_F(Passes, MergeIndependentProductsOfOneWeight) {
  const Tensor w = weights({32, 32});
  const std::vector<Tensor> rows = ops::split_evenly(matrix("x"), 0, 4);
  Tensor sum = ops::matmul(rows[0], w);
  for (const int i : {1, 2, 3}) sum = ops::maximum(sum, ops::matmul(rows[i], w));
  EXPECT_EQ(launches({sum}).size(), 2);
}

TEST_F(Passes, MakeOneKernelOfEachStepOfALoop) {
  const Tensor x = matrix("x");
  const Tensor w = weights({32, 32});
  Tensor state = ops::take(x, 0, 0);
  for (int step = 1; step < 12; ++step)
    state = ops::tanh(ops::add(ops::matmul(state, w), ops::take(x, 0, step)));
  const std::vector<Launch> result = launches({state});
  ASSERT_EQ(result.size(), 11);
  for (size_t i = 2; i < result.size(); ++i) EXPECT_EQ(result[i].kernel, result[1].kernel);
}

TEST_F(Passes, DoNotShareAStepThatWouldRaiseThePeak) {
  const Tensor x = image(8);
  const auto branch = [&] { return ops::reduce_max(ops::softmax(conv(x, 8), {1}), {0}); };
  const Tensor wide = ops::broadcast_to(x, {2000, 8, 9, 9});
  const auto large = [&](const Tensor& y) {
    return ops::matmul(ops::softmax(ops::multiply(wide, y), {3}), weights({9, 1}));
  };
  const std::vector<Launch> result = launches({large(branch()), large(ops::tanh(x))});
  std::map<int64_t, int> large_in_step;
  for (const Launch& launch : result)
    large_in_step[launch.step] += element_count(launch.kernel.output.shape) == 2000 * 8 * 81;
  int total = 0;
  for (const auto& [step, count] : large_in_step) {
    EXPECT_LE(count, 1) << "in step " << step;
    total += count;
  }
  EXPECT_GE(total, 2);
}

}  // namespace
}  // namespace sureshot::test
