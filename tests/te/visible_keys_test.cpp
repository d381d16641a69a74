#include "te/visible_keys.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "te/simplify.h"

namespace sureshot::te {
namespace {

using Range = std::pair<int64_t, int64_t>;

const Expr kQuery = var(0);
const Expr kKey = var(1);
const Expr kProduct = read(0, DType::F32, {});
const Expr kNever = constant(DType::F32, -INFINITY);

/// Of 100 keys, for the queries from 32 to 47.
Range keys_seen(const Expr& score) {
  const Attention form{.extents = {100, 100}, .query = 0, .key = 1, .score = score};
  const auto [begin, end] = visible_keys(form, {}, 32, 47);
  return {simplify(begin, {}).as_integer().value(), simplify(end, {}).as_integer().value()};
}

TEST(VisibleKeys, FollowCausalMasksAndWindows) {
  EXPECT_EQ(keys_seen(select(kKey <= kQuery, kProduct, kNever)), Range(0, 48));
  EXPECT_EQ(keys_seen(select(kKey - kQuery > 0 || kQuery - kKey > 9, kNever, kProduct)), Range(23, 48));
  EXPECT_EQ(keys_seen(kProduct + select(kKey < kQuery + 80, constant(DType::F32, 0), kNever)), Range(0, 100));
  EXPECT_EQ(keys_seen(kProduct + select(kKey < kQuery - 80, constant(DType::F32, 0), kNever)), Range(0, 0));
  EXPECT_EQ(keys_seen(select(kKey + kQuery < 90, kProduct, kNever) * constant(DType::F32, 2)), Range(0, 58));
}

TEST(VisibleKeys, AreAllUnlessAScoreIsSurelyMinusInfinity) {
  const Range all(0, 100);
  const Expr flag = load(0, DType::Bool, {kKey});
  EXPECT_EQ(keys_seen(select(kKey <= kQuery, kProduct, constant(DType::F32, -3e38))), all);
  EXPECT_EQ(keys_seen(select(kKey <= kQuery || flag, kProduct, kNever)), all);
  EXPECT_EQ(keys_seen(select(kKey <= kQuery, kProduct, kNever) * constant(DType::F32, -1)), all);
  EXPECT_EQ(keys_seen(apply(Op::Tanh, {select(kKey <= kQuery, kProduct, kNever)})), all);
}

const Expr kLowest = constant(DType::F32, std::numeric_limits<float>::lowest());
const Expr kZero = constant(DType::F32, 0);

PositionMask mask_of(const Expr& score) {
  return {{.extents = {100, 100}, .query = 0, .key = 1, .score = score}, /*takes_finite=*/true};
}

/// Where each load gives this.
Range values_of(const KeyRange& range, int64_t loaded = 0) {
  const auto given = [&](const Expr& node) {
    return node.op() == Op::Load ? Expr(Scalar::of_integer(node.type(), loaded)) : node;
  };
  const auto value = [&](const Expr& index) {
    return simplify(rewrite(index, given), {}).as_integer().value();
  };
  return {value(range.begin), value(range.end)};
}

TEST(PositionMask, FollowsLengthsOfAnySize) {
  const PositionMask mask = mask_of(select(kKey <= load(1, DType::I64, {0}), kProduct, kNever));
  EXPECT_EQ(values_of(mask.visible({}, 32, 47), 9), Range(0, 10));
  EXPECT_EQ(values_of(mask.visible({}, 32, 47), INT64_MAX), Range(0, 100));
  EXPECT_EQ(values_of(mask.visible({}, 32, 47), INT64_MIN), Range(0, 0));
  EXPECT_FALSE(mask.doubtful_peak());
}

TEST(PositionMask, KnowsWhichKeysNeedNoComparing) {
  const Expr padding = select(load(0, DType::Bool, {kKey}), kZero, kLowest);
  const PositionMask mask =
      mask_of(kProduct + select(kKey <= kQuery && kQuery - kKey < 20, padding, kLowest));
  EXPECT_EQ(values_of(mask.visible({}, 32, 47)), Range(13, 48));
  EXPECT_EQ(values_of(mask.clear({}, 32, 47)), Range(28, 33));
  EXPECT_EQ(mask.clear_score(), kProduct + padding);
  EXPECT_TRUE(mask.doubtful_peak());
}

TEST(PositionMask, SeesThroughProductsOfMasks) {
  const Expr above = select(kKey - kQuery >= 1, kLowest, kZero) * cast(DType::F32, kKey > kQuery + 5);
  EXPECT_EQ(values_of(mask_of(kProduct + above).visible({}, 32, 47)), Range(0, 53));
  EXPECT_EQ(mask_of(kProduct + above).clear_score(), kProduct);

  const PositionMask lifted = mask_of(kProduct + above * cast(DType::F32, !load(0, DType::Bool, {kQuery})));
  EXPECT_FALSE(lifted.is_straight());
  EXPECT_EQ(values_of(lifted.visible({}, 32, 32), 0), Range(0, 38));
  EXPECT_EQ(values_of(lifted.visible({}, 32, 32), 1), Range(0, 100));
}

TEST(PositionMask, TakesNoBiasForAMask) {
  const Expr data = load(0, DType::F32, {kKey});
  EXPECT_FALSE(mask_of(kProduct + select(kKey <= kQuery, kZero, constant(DType::F32, -1e4))).hides_keys());
  EXPECT_FALSE(mask_of(kProduct + select(kKey <= kQuery, kZero, kLowest) * data).hides_keys());
  EXPECT_FALSE(mask_of(kProduct + (cast(DType::F32, kKey > kQuery) - data) * kLowest).hides_keys());
  EXPECT_FALSE(mask_of(kProduct - select(kKey <= kQuery, kZero, kLowest)).hides_keys());
}

}  // namespace
}  // namespace sureshot::te
