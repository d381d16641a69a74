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

TEST(Dim, ProvesWhatRoundingAndExtremesImplyOfOpenSymbols) {
  const Dim h = Dim::symbol("h", {0, INT32_MAX}, 0, 320);
  const Dim w = Dim::symbol("w", {0, INT32_MAX}, 1, 320);
  EXPECT_TRUE(never_exceeds(2 * floor_div(h, 2), h));
  EXPECT_TRUE(never_exceeds(2 * floor_div(h, 4), floor_div(h, 2)));
  EXPECT_TRUE(never_exceeds(4 * floor_div(h, 2) * floor_div(w, 2), h * w));
  EXPECT_TRUE(never_exceeds(w * lesser(h, 5), w * h));
  EXPECT_FALSE(never_exceeds(h, 2 * floor_div(h, 2)));
  EXPECT_EQ((32 * ceil_div(h, 32) - h).range(), (Interval{0, 31}));
}

TEST(Dim, WhatItProvesOfRandomFormulasHoldsForEveryValue) {
  constexpr int64_t kMost = 11;
  std::mt19937 random(0);
  int proved = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Dim> all{Dim::symbol("a", {0, kMost}, 0), Dim::symbol("b", {0, kMost}, 1), 3, -2};
    for (int step = 0; step < 6; ++step) {
      const Dim a = all[random() % all.size()];
      const Dim b = all[random() % all.size()];
      const int64_t divisor = std::uniform_int_distribution(2, 4)(random);
      const std::array results{
          a + b,        a - b,         a * all[random() % 4],          floor_div(a, divisor),
          lesser(a, b), greater(a, b), floor_div(a, divisor) * divisor};
      all.push_back(results.at(random() % results.size()));
    }
    const Dim other = all[random() % all.size()];
    const Dim excess = all.back() - other;
    const Interval range = excess.range();
    const bool is_proved = never_exceeds(all.back(), other);
    proved += is_proved ? 1 : 0;
    for (int64_t point = 0; point < (kMost + 1) * (kMost + 1); ++point) {
      const int64_t value = excess.evaluate(std::array{point / (kMost + 1), point % (kMost + 1)});
      ASSERT_TRUE(value >= range.min && value <= range.max && (!is_proved || value <= 0))
          << to_string(excess);
    }
  }
  EXPECT_GT(proved, 500);
}

TEST(Dim, OverflowIsRefused) { EXPECT_THROW(element_count(Shape{1L << 40, 1L << 40}), UserError); }

}  // namespace
}  // namespace sureshot
