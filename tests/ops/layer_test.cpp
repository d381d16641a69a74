#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "tests/ops/harness.h"

namespace sureshot::ops {
namespace {

using testing::ElementsAre;

using Matmul = OpTest;
using Conv = OpTest;
using Pool = OpTest;

TEST_F(Matmul, BroadcastsBatchesAndTakesVectors) {
  expect(matmul(counting({2, 1, 2}), counting({2, 3})), {2, 1, 3}, {9, 12, 15, 19, 26, 33});
  expect(matmul(counting({2}), counting({2, 3})), {3}, {9, 12, 15});
  expect(matmul(counting({3}), counting({3})), {}, {14});
  EXPECT_THAT([&] { matmul(counting({2, 3}), counting({2, 3})); }, is_refused_with("[2, 3] by [2, 3]"));
}

TEST_F(Conv, StridesDilatesAndPadsUnequally) {
  // The windows over 0 1 2 3 4 5 0 0 are (0, 2), (2, 4) and (4, 0).
  const Window window{.size = 2, .stride = 2, .dilation = 2, .pad_before = 1, .pad_after = 2};
  const Tensor y = conv(counting({1, 1, 5}), input({1, 1, 2}, {10, 1}), input({1}, {100}), {window}, 1);
  expect(y, {1, 1, 3}, {102, 124, 140});
}

TEST_F(Conv, EachGroupReadsItsOwnChannels) {
  const Tensor weights = input({4, 2, 1}, {1, 0, 0, 1, 1, 1, 1, -1});
  expect(conv(counting({1, 4, 1}), weights, {}, {Window()}, 2), {1, 4, 1}, {1, 2, 7, -1});
}

TEST_F(Conv, IsChannelsLastAndGuardedOnlyWherePadded) {
  const Tensor x = counting({1, 2, 4, 4});
  const Tensor weights = counting({2, 2, 3, 3});
  const Tensor plain = conv(x, weights, {}, {{.size = 3}, {.size = 3}}, 1);
  EXPECT_THAT(value_of(plain).order, ElementsAre(0, 2, 3, 1));
  EXPECT_EQ(body_of(plain).op(), te::Op::Mul);
  EXPECT_EQ(body_of(conv(x, weights, {}, {{.size = 3}, {.size = 3, .pad_after = 1}}, 1)).op(), te::Op::Guard);
}

TEST_F(Conv, RefusesShapesThatDoNotFit) {
  const Tensor x = counting({1, 4, 2});
  EXPECT_THAT([&] { conv(x, counting({1, 3, 1}), {}, {Window()}, 1); }, is_refused_with("expect 3 channels"));
  EXPECT_THAT([&] { conv(x, counting({3, 2, 1}), {}, {Window()}, 2); }, is_refused_with("2 equal groups"));
  EXPECT_THAT([&] { conv(x, counting({1, 4, 3}), {}, {{.size = 3}}, 1); }, is_refused_with("does not fit"));
}

TEST(PadSame, GivesTheOddElementToTheChosenEnd) {
  const auto pads = [](const Window& window) { return std::vector{window.pad_before, window.pad_after}; };
  EXPECT_THAT(pads(pad_same({.size = 4, .stride = 2}, 7, OddPad::After)), ElementsAre(1, 2));
  EXPECT_THAT(pads(pad_same({.size = 4, .stride = 2}, 7, OddPad::Before)), ElementsAre(2, 1));
  EXPECT_THAT(pads(pad_same({.size = 1, .stride = 4}, 8, OddPad::After)), ElementsAre(0, 0));
}

TEST_F(Pool, PaddingIsNeverTheMaximum) {
  const Window window{.size = 2, .pad_before = 1, .pad_after = 1};
  expect(max_pool(input({1, 1, 2}, {-5, -7}), {window}), {1, 1, 3}, {-5, -5, -7});
}

TEST_F(Pool, RoundingUpAddsNoWindowThatStartsInThePadding) {
  const Window window{.size = 2, .stride = 2, .pad_before = 1, .pad_after = 1, .round_up = true};
  expect(max_pool(counting({1, 1, 3}), {window}), {1, 1, 2}, {1, 3});
}

TEST_F(Pool, AverageCountsThePaddingButNothingBeyondIt) {
  // The windows are (pad, 1, 2), (2, 3, 4) and (4, pad, beyond).
  const Window window{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 1, .round_up = true};
  const Tensor x = counting({1, 1, 4});
  expect(average_pool(x, {window}, false), {1, 1, 3}, {1.5, 3, 4});
  expect(average_pool(x, {window}, true), {1, 1, 3}, {1, 3, 2});
}

}  // namespace
}  // namespace sureshot::ops
