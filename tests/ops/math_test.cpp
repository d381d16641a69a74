#include <cmath>

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/logic.h"
#include "ops/normalize.h"
#include "ops/power.h"
#include "ops/reduce.h"
#include "tests/ops/harness.h"

namespace sureshot::ops {
namespace {

using Elementwise = OpTest;
using Reduce = OpTest;
using Normalize = OpTest;

TEST_F(Elementwise, BroadcastsBothOperands) {
  expect(subtract(input({2, 1}, {10, 20}), counting({3})), {2, 3}, {9, 8, 7, 19, 18, 17});
  expect(where(input({2}, {1, 0}, DType::Bool), input({}, {7}), counting({2, 1})), {2, 2}, {7, 1, 7, 2});
}

TEST_F(Elementwise, RefusesOperandsThatDoNotMatch) {
  EXPECT_THAT([&] { add(counting({2, 3}), counting({2})); }, is_refused_with("[2, 3] and [2]"));
  EXPECT_THAT([&] { add(counting({1}), input({1}, {1}, DType::I64)); }, is_refused_with("float32 and int64"));
  EXPECT_THAT([&] { exp(input({1}, {1}, DType::I32)); }, is_refused_with("only floats"));
}

TEST_F(Elementwise, RemaindersDifferInSign) {
  const Tensor a = input({4}, {7, -7, 7, -7}, DType::I32);
  const Tensor b = input({4}, {3, 3, -3, -3}, DType::I32);
  expect(floor_remainder(a, b), {4}, {1, 2, -2, -1});
  expect(truncated_remainder(a, b), {4}, {1, -1, 1, -1});
}

TEST_F(Elementwise, PowerAgreesWithTheStandardLibrary) {
  const std::vector<double> values = {0, -0.0, 1, -1, 0.5, 2, -2, -1.5, kInf, -kInf, kNaN};
  std::vector<double> expected;
  for (const double x : values) {
    for (const double y : values) expected.push_back(std::pow(x, y));
  }
  const int64_t n = std::ssize(values);
  expect(power(input({n, 1}, values), input({n}, values)), {n, n}, expected);
}

TEST_F(Elementwise, PowerByASmallConstantMultiplies) {
  const Tensor x = input({2}, {-2, 3});
  const Tensor cube = power(x, scalar_like(x, 3));
  expect(cube, {2}, {-8, 27});
  EXPECT_EQ(body_of(cube).op(), te::Op::Mul);
}

TEST_F(Elementwise, SoftplusIsAccurateAtBothEnds) {
  const std::vector<double> values = run(softplus(input({3}, {-30, -12, 200})));
  EXPECT_NEAR(values[0] / std::log1p(std::exp(-30)), 1, 1e-6);
  EXPECT_NEAR(values[1] / std::log1p(std::exp(-12)), 1, 1e-6);
  EXPECT_EQ(values[2], 200);
}

TEST_F(Reduce, KeepsItsAxesInWhateverOrderTheyAreGiven) {
  const Tensor x = counting({2, 2, 3});
  expect(reduce_sum(x, {2, 0}), {1, 2, 1}, {30, 48});
  expect(reduce_mean(x, {1}), {2, 1, 3}, {2.5, 3.5, 4.5, 8.5, 9.5, 10.5});
}

TEST_F(Reduce, GivesTheIdentityOverNothing) {
  expect(reduce_max(input({2, 0}, {}), {1}), {2, 1}, {-kInf, -kInf});
  expect(reduce_min(input({0}, {}, DType::Bool), {0}), {1}, {1});
}

TEST_F(Reduce, MeanOfNarrowIntegersDoesNotOverflow) {
  expect(reduce_mean(input({3}, {120, 110, 100}, DType::I8), {0}), {1}, {110});
}

TEST_F(Reduce, LogSumExpTakesLargeAndInfiniteValues) {
  const Tensor x = input({3, 2}, {500, -500, -kInf, -kInf, kInf, 0});
  expect(reduce_log_sum_exp(x, {1}), {3, 1}, {500, -kInf, kInf});
}

TEST_F(Reduce, ArgMaxBreaksTiesAsAsked) {
  const Tensor x = input({2, 3}, {5, 1, 5, 1, kNaN, 9});
  expect(arg_max(x, 1, Tie::First), {2, 1}, {0, 1});
  expect(arg_max(x, 1, Tie::Last), {2, 1}, {2, 1});
}

TEST_F(Normalize, SoftmaxDoesNotOverflow) {
  expect(softmax(input({2, 2}, {0, std::log(3), 1e30, 1e30}), {1}), {2, 2}, {0.25, 0.75, 0.5, 0.5});
}

TEST_F(Normalize, StandardizeSurvivesALargeMeanAndAFlatRow) {
  expect(standardize(input({2, 2}, {1e6 - 2, 1e6 + 2, 7, 7}), {1}, 1e-12).value, {2, 2}, {-1, 1, 0, 0});
}

TEST_F(Normalize, BatchNormWorksPerChannel) {
  const Tensor y = batch_norm(counting({1, 2, 2}), input({2}, {4, 3}), input({2}, {10, 20}),
                              input({2}, {1, 2}), input({2}, {3, 8}), 1);
  expect(y, {1, 2, 2}, {10, 12, 21, 22});
}

TEST_F(Normalize, AnEvenResponseWindowReachesFurtherForward) {
  expect(local_response_norm(counting({1, 3}), 2, 2, 1, 0), {1, 3}, {1.0 / 5, 2.0 / 13, 3.0 / 9});
}

}  // namespace
}  // namespace sureshot::ops
