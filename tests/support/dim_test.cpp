#include "support/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "support/arithmetic.h"
#include "support/error.h"

namespace sureshot {
namespace {

const Dim kSeq = Dim::symbol("seq", {1, 512}, 0);
const Dim kBatch = Dim::symbol("batch", {1, 16}, 1);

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

TEST(Arithmetic, ARemainderDoesNotOverflow) {
  static_assert(floor_mod(INT64_MIN, 24) == 16);  // a constant expression may not overflow
  EXPECT_EQ(floor_mod(INT64_MAX, -5), -3);
  EXPECT_EQ(floor_mod(-6, 3), 0);
}

TEST(Dim, DividesTheLeastCoefficient) {
  const Dim least = Dim::symbol("flag", {0, 1}, 0) * INT64_MIN;
  EXPECT_EQ(floor_div(least, 6).evaluate(std::array<int64_t, 1>{1}), floor_div(INT64_MIN, 6));
  EXPECT_EQ(exact_div(least, -1), std::nullopt);
}

TEST(Dim, RangeHoldsEveryValue) {
  const Dim pooled = floor_div(kSeq - 3, 2) + 1;
  for (int64_t seq = 1; seq <= 512; ++seq) {
    const int64_t value = pooled.evaluate(std::array<int64_t, 1>{seq});
    ASSERT_EQ(value, (seq + 1) / 2 - 1);
    ASSERT_TRUE(pooled.range().min <= value && value <= pooled.range().max);
  }
}

TEST(Dim, RandomFormulasKeepTheirValuesWithinTheirRanges) {
  struct Drawn {
    Dim formula;
    int64_t value;
  };
  std::mt19937 random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::array<int64_t, 2> symbols{std::uniform_int_distribution(1, 512)(random),
                                         std::uniform_int_distribution(1, 16)(random)};
    std::vector<Drawn> all{{kSeq, symbols[0]}, {kBatch, symbols[1]}, {3, 3}, {-7, -7}};
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = all[random() % all.size()];
      const auto [b, y] = all[random() % 4];
      const int64_t divisor = std::uniform_int_distribution(1, 8)(random);
      const std::array<Drawn, 6> results{{{a + b, x + y},
                                          {a - b, x - y},
                                          {a * b, x * y},
                                          {floor_div(a, divisor), floor_div(x, divisor)},
                                          {lesser(a, b), std::min(x, y)},
                                          {greater(a, b), std::max(x, y)}}};
      const auto& [formula, value] = all.emplace_back(results.at(random() % results.size()));
      ASSERT_EQ(formula.evaluate(symbols), value) << to_string(formula);
      ASSERT_TRUE(formula.range().min <= value && value <= formula.most()) << to_string(formula);
      ASSERT_EQ(exact_div(formula * (kSeq + kBatch), kSeq + kBatch), formula);
    }
  }
}

TEST(Dim, OverflowIsRefused) { EXPECT_THROW(element_count(Shape{1L << 40, 1L << 40}), UserError); }

}  // namespace
}  // namespace sureshot
