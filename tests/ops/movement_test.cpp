#include "ops/concat.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/resize.h"
#include "ops/view.h"
#include "tests/ops/harness.h"

namespace sureshot::ops {
namespace {

using View = OpTest;
using Concat = OpTest;
using Gather = OpTest;
using Pad = OpTest;
using Resize = OpTest;

TEST_F(View, RearrangesElements) {
  const Tensor x = counting({2, 3});
  expect(reshape(transpose(x, {1, 0}), {2, 3}), {2, 3}, {1, 4, 2, 5, 3, 6});
  expect(slice(x, {{.axis = 1, .start = 2, .count = 2, .step = -2}}), {2, 2}, {3, 1, 6, 4});
  expect(split(x, 1, {1, 2})[1], {2, 2}, {2, 3, 5, 6});
  expect(tile(counting({2}), {2}), {4}, {1, 2, 1, 2});
}

TEST_F(View, IsASingleLoad) {
  const Tensor x = counting({2, 1, 3});
  const Tensor last = scalar(builder, te::Scalar::of_integer(DType::I64, -1));
  for (const Tensor& view :
       {reshape(x, {3, 2}), transpose(x, {2, 0, 1}), broadcast_to(x, {2, 4, 3}), squeeze(x, {1}),
        slice(x, {{.axis = 2, .start = 1, .count = 2}}), gather(x, last, 2)}) {
    EXPECT_EQ(body_of(view).op(), te::Op::Load);
    EXPECT_THAT(value_of(view).node()->inputs, testing::ElementsAre(x.id()));
  }
}

TEST_F(View, AReversalOfTheWholeAxisIsNotTheOperand) {
  expect(slice(counting({3}), {{.start = 2, .count = 3, .step = -1}}), {3}, {3, 2, 1});
}

TEST_F(View, BlockOrdersDiffer) {
  const Tensor x = counting({1, 8, 1, 1});
  expect(depth_to_space(x, 2, BlockOrder::Outermost), {1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8});
  expect(depth_to_space(x, 2, BlockOrder::Innermost), {1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
}

TEST_F(View, RefusesShapesThatDoNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT([&] { reshape(x, {4}); }, is_refused_with("[2, 3] to [4]"));
  EXPECT_THAT([&] { squeeze(x, {0}); }, is_refused_with("axis 0 of [2, 3]"));
  EXPECT_THAT([&] { split(x, 1, {2, 2}); }, is_refused_with("do not add up"));
}

TEST_F(Concat, JoinsThePartsThatAreNotEmpty) {
  const Tensor a = counting({2, 1});
  const Tensor b = input({2, 2}, {5, 6, 7, 8});
  const Tensor empty = input({2, 0}, {});
  const Tensor joined = concat({a, empty, b, a}, 1);
  expect(joined, {2, 4}, {1, 5, 6, 1, 2, 7, 8, 2});
  EXPECT_EQ(value_of(joined).node()->joins_along, 1);
  EXPECT_THAT(value_of(joined).node()->inputs, testing::ElementsAre(a.id(), b.id(), a.id()));
  EXPECT_EQ(concat({empty, b}, 1).id(), b.id());
  EXPECT_THAT([&] { concat({a, b}, 0); }, is_refused_with("[2, 1] and [2, 2]"));
}

TEST_F(Gather, WrapsNegativeIndices) {
  const Tensor x = counting({2, 3});
  const Tensor indices = input({2, 1}, {-1, 0}, DType::I32);
  expect(gather(x, indices, 1), {2, 2, 1}, {3, 1, 6, 4});
  expect(gather_elements(x, indices, 1), {2, 1}, {3, 4});
}

TEST_F(Gather, OneWholeTupleGivesAScalar) {
  expect(gather_slices(counting({2, 3}), input({2}, {1, -1}, DType::I64), 0), {}, {6});
}

TEST_F(Gather, AnIndexOutOfRangeIsAnError) {
  const Tensor x = counting({3});
  EXPECT_THAT([&] { gather(x, integers(builder, {0, 3}), 0); }, is_refused_with("index 3 is out of range"));
  const Tensor result = gather(x, input({1}, {-4}, DType::I64), 0);
  EXPECT_THROW(run(result), UserError);
}

TEST_F(Pad, FillsOrContinuesTheBorder) {
  const Tensor x = counting({3});
  expect(pad(x, {{1, -1}}, scalar_like(x, 9)), {3}, {9, 1, 2});
  expect(pad(x, {{1, 3}}, Border::Edge), {7}, {1, 1, 2, 3, 3, 3, 3});
  expect(pad(x, {{1, 3}}, Border::Reflect), {7}, {2, 1, 2, 3, 2, 1, 2});
  expect(pad(x, {{1, 3}}, Border::Wrap), {7}, {3, 1, 2, 3, 1, 2, 3});
}

TEST_F(Resize, TakesTheNearestElement) {
  const Tensor x = counting({2});
  expect(resize(x, {{0, 4}}, {Coordinates::Asymmetric, {Filter::Kind::Nearest}, Rounding::Down}), {4},
         {1, 1, 2, 2});
  expect(resize(x, {{0, 4}}, {Coordinates::Asymmetric, {Filter::Kind::Nearest}, Rounding::HalfUp}), {4},
         {1, 2, 2, 2});
  expect(resize(x, {{0, 3}}, {Coordinates::AlignCorners, {Filter::Kind::Nearest}, Rounding::HalfDown}), {3},
         {1, 1, 2});
}

}  // namespace
}  // namespace sureshot::ops
