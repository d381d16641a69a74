// What the passes should achieve, and the rewrites that only look safe. random_graph_test checks the values.

#include "te/visit.h"
#include "tests/common/small_network.h"

namespace sureshot::test {
namespace {

class Passes : public SmallNetwork {
 protected:
  Tensor matrix() { return input({12, 32}); }

  static size_t multiplications_in_last_stage(const Launch& launch) {
    const auto products = te::find_all(launch.kernel.program.stages.back().body, te::Op::Mul);
    return std::ranges::count(products, DType::F32, &te::Expr::type);
  }
};

TEST_F(Passes, FoldABatchNormIntoTheWeightsAndFuseTheRest) {
  const Tensor x = thumbnail(8);
  const std::vector<Launch> result = launches({ops::relu(ops::add(norm(conv(x, 8)), x))});
  ASSERT_EQ(result.size(), 1);
  EXPECT_EQ(multiplications_in_last_stage(result[0]), 0);
}

TEST_F(Passes, DoNotFoldAScaleAcrossARelu) {
  const std::vector<Launch> result = launches({norm(ops::relu(conv(thumbnail(8), 8)))});
  ASSERT_EQ(result.size(), 1);
  EXPECT_EQ(multiplications_in_last_stage(result[0]), 1);
}

TEST_F(Passes, DoNotFoldAScaleIntoAResultWithASecondReader) {
  const Tensor y = conv(thumbnail(8), 8);
  const std::vector<Launch> result = launches({norm(y), y});
  ASSERT_EQ(result.size(), 2);
  EXPECT_EQ(multiplications_in_last_stage(result[1]), 1);
}

TEST_F(Passes, MakeOneKernelOfAResidualAndItsNorm) {
  EXPECT_EQ(launches({ops::standardize(ops::add(matrix(), matrix()), {1}, 1e-5).value}).size(), 1);
}

TEST_F(Passes, LeaveNoCopyForTheHeadsOfAttention) {
  const Tensor x = matrix();
  const auto heads = [&](const ops::Axes& order) {
    return ops::transpose(ops::reshape(ops::matmul(x, weights({32, 32})), {12, 2, 16}), order);
  };
  const Tensor scores = ops::softmax(ops::matmul(heads({1, 0, 2}), heads({1, 2, 0})), {2});
  EXPECT_EQ(launches({scores}).size(), 3);  // queries and keys are one product
}

TEST_F(Passes, MergeProductsOfOneInputWithTheirEpilogues) {
  const Tensor x = thumbnail(8);
  const Tensor a = ops::relu(norm(conv(x, 300)));
  const Tensor b = ops::relu(norm(conv(x, 250)));
  const std::vector<Launch> result = launches({conv(a, 4), conv(b, 4)});
  ASSERT_EQ(result.size(), 3);
  EXPECT_EQ(element_count(result[0].kernel.output.shape), 81 * 550);
  EXPECT_EQ(result[1].step, result[2].step);
}

TEST_F(Passes, DoNotMergeLargeProductsWhoseEpiloguesDiffer) {
  const Tensor x = thumbnail(8);
  EXPECT_EQ(launches({conv(ops::relu(conv(x, 300)), 4), conv(ops::tanh(conv(x, 300)), 4)}).size(), 4);
}

TEST_F(Passes, DoNotJoinWeightsThatAreAlsoUsedApart) {
  const Tensor x = matrix();
  const Tensor shared = weights({32, 32});
  const Tensor y = ops::add(ops::matmul(x, shared), ops::matmul(x, weights({32, 32})));
  for (const Launch& launch : launches({ops::matmul(y, shared)}))
    EXPECT_EQ(element_count(launch.kernel.output.shape), 12 * 32);
}

TEST_F(Passes, MergeIndependentProductsOfOneWeight) {
  const Tensor w = weights({32, 32});
  const std::vector<Tensor> rows = ops::split_evenly(matrix(), 0, 4);
  Tensor sum = ops::matmul(rows[0], w);
  for (const int i : {1, 2, 3}) sum = ops::maximum(sum, ops::matmul(rows[i], w));
  EXPECT_EQ(launches({sum}).size(), 2);
}

TEST_F(Passes, MakeOneKernelOfEachStepOfALoop) {
  const Tensor x = matrix();
  const Tensor w = weights({32, 32});
  Tensor state = ops::take(x, 0, 0);
  for (int step = 1; step < 12; ++step)
    state = ops::tanh(ops::add(ops::matmul(state, w), ops::take(x, 0, step)));
  const std::vector<Launch> result = launches({state});
  ASSERT_EQ(result.size(), 11);
  for (size_t i = 2; i < result.size(); ++i) EXPECT_EQ(result[i].kernel, result[1].kernel);
}

}  // namespace
}  // namespace sureshot::test
