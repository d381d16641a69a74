#include "memory/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "memory/verify.h"
#include "support/error.h"
#include "tests/memory/networks.h"

namespace sureshot::memory {
namespace {

using testing::ElementsAre;

/// The arena of a verified plan, over its lower bound.
double overhead(const std::vector<Buffer>& buffers) {
  const Plan plan = plan_arena(buffers, 64);
  verify(buffers, plan);
  return static_cast<double>(plan.arena_bytes) / static_cast<double>(plan.lower_bound_bytes);
}

int64_t most_bytes_live(const std::vector<Buffer>& buffers, int steps) {
  std::vector<int64_t> live(steps);
  for (const Buffer& buffer : buffers) {
    for (int step = buffer.first_step; step <= buffer.last_step; ++step) live[step] += buffer.size;
  }
  return std::ranges::max(live);
}

TEST(Planner, NothingNeedsNoArena) {
  const Plan plan = plan_arena({}, 64);
  EXPECT_TRUE(plan.offsets.empty());
  EXPECT_EQ(plan.arena_bytes, 0);
  EXPECT_EQ(plan.lower_bound_bytes, 0);
}

TEST(Planner, BuffersShareMemoryUnlessTheyShareAStep) {
  EXPECT_THAT(plan_arena(std::vector<Buffer>{{64, 0, 1}, {64, 2, 3}}, 64).offsets, ElementsAre(0, 0));
  EXPECT_THAT(plan_arena(std::vector<Buffer>{{64, 0, 1}, {64, 1, 3}}, 64).offsets, ElementsAre(0, 64));
}

TEST(Planner, PaddingCountsBetweenBuffersButNotInTheBound) {
  const Plan plan = plan_arena(std::vector<Buffer>{{10, 0, 0}, {10, 0, 0}}, 64);
  EXPECT_EQ(plan.arena_bytes, 74);
  EXPECT_EQ(plan.lower_bound_bytes, 20);
}

TEST(Planner, TakesExtremeStepsAndSizes) {
  constexpr int kFirst = std::numeric_limits<int>::min();
  constexpr int kLast = std::numeric_limits<int>::max();
  constexpr int64_t kHuge = int64_t{1} << 58;
  EXPECT_EQ(overhead({{kHuge, kFirst, kLast}, {kHuge, -1, 0}, {kHuge, 0, 1}, {2 * kHuge, 1, kLast}}), 1);
}

TEST(Planner, RefusesSizesThatOverflow) {
  const std::vector<Buffer> buffers(2, {int64_t{1} << 62, 0, 0});
  EXPECT_THROW(plan_arena(buffers, 64), UserError);
}

TEST(Planner, MalformedBuffersAreBugs) {
  EXPECT_THROW(plan_arena(std::vector<Buffer>{{-1, 0, 0}}, 64), dmlc::Error);
  EXPECT_THROW(plan_arena(std::vector<Buffer>{{1, 1, 0}}, 64), dmlc::Error);
  EXPECT_THROW(plan_arena(std::vector<Buffer>{{1, 0, 0}}, 0), dmlc::Error);
}

TEST(Planner, RandomBuffersGetValidAlignedReproduciblePlans) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int steps = 1 + seed % 23;
    const int64_t alignment = std::array{1, 3, 64}[seed % 3];
    const std::vector<Buffer> buffers = random_buffers(random, 1 + seed % 50, steps);

    const Plan plan = plan_arena(buffers, alignment);
    ASSERT_FALSE(any_overlap(buffers, plan.offsets));
    ASSERT_NO_THROW(verify(buffers, plan));
    for (const int64_t offset : plan.offsets) ASSERT_EQ(offset % alignment, 0);
    ASSERT_EQ(plan.lower_bound_bytes, most_bytes_live(buffers, steps));
    ASSERT_EQ(plan.offsets, plan_arena(buffers, alignment).offsets);
  }
}

TEST(Planner, TypicalNetworksMeetTheBound) {
  EXPECT_EQ(overhead(residual_network(4)), 1);
  EXPECT_EQ(overhead(inverted_residual_network()), 1);
  EXPECT_EQ(overhead(dense_network()), 1);
  EXPECT_EQ(overhead(hourglass(5)), 1);
  for (const int64_t tokens : {16, 128, 512}) EXPECT_EQ(overhead(transformer(12, tokens, 768)), 1) << tokens;
}

TEST(Planner, IrregularNetworksComeCloseToTheBound) {
  constexpr int kNetworks = 100;
  double sum = 0;
  for (int seed = 0; seed < kNetworks; ++seed) {
    std::mt19937 random(seed);
    const double ratio = overhead(irregular_network(random, 200));
    EXPECT_LE(ratio, 1.1) << "seed " << seed;
    sum += ratio;
  }
  EXPECT_LE(sum / kNetworks, 1.01);
}

TEST(Planner, AHundredThousandBuffersStayNearTheirBound) {
  std::mt19937 random(0);
  // A deep network, and a crowd with billions of conflicts.
  for (const auto& buffers : {irregular_network(random, 100'000), random_buffers(random, 100'000, 1000)}) {
    EXPECT_LE(overhead(buffers), 1.15);
  }
}

}  // namespace
}  // namespace sureshot::memory
