#include "support/dim.h"

#include <gtest/gtest.h>

#include "support/error.h"

namespace sureshot {
namespace {

const Dim kSeq = Dim::symbol("seq", {1, 512});
const Dim kBatch = Dim::symbol("batch", {1, 16});

TEST(Dim, EqualFormulasCompareEqual) {
  EXPECT_EQ((kSeq + 1) * 2, 2 * kSeq + 2);
  EXPECT_EQ(kSeq * kBatch, kBatch * kSeq);
  EXPECT_NE(kSeq, kBatch);
  EXPECT_EQ((kSeq + 3 - kSeq).value(), 3);
}

TEST(Dim, DividesExactlyOnlyWhereEveryValueDoes) {
  EXPECT_EQ(exact_div(kBatch * kSeq * 768, kSeq * 64), kBatch * 12);
  EXPECT_EQ(exact_div(kSeq, 2), std::nullopt);
  EXPECT_EQ(exact_div(6, 4), std::nullopt);
  EXPECT_EQ(floor_div(4 * kSeq + 3, 4), kSeq);
}

TEST(Dim, RangeHoldsEveryValue) {
  const Dim pooled = floor_div(kSeq - 3, 2) + 1;
  for (int64_t seq = 1; seq <= 512; ++seq) {
    const int64_t value = pooled.evaluate({{"seq", seq}});
    ASSERT_EQ(value, (seq + 1) / 2 - 1);
    ASSERT_TRUE(pooled.range().min <= value && value <= pooled.range().max);
  }
}

TEST(Dim, OverflowIsRefused) { EXPECT_THROW(element_count(Shape{1L << 40, 1L << 40}), UserError); }

}  // namespace
}  // namespace sureshot
