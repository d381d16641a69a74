#include "memory/search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <set>

#include "memory/verify.h"
#include "tests/memory/networks.h"

namespace sureshot::memory {
namespace {

constexpr int64_t kPlenty = 1'000'000'000;

/// Needs 5 bytes, though no more than 4 are ever live.
const std::vector<Buffer> kKnot{{2, 0, 0}, {2, 0, 1}, {1, 1, 2}, {1, 1, 3},
                                {1, 2, 2}, {1, 2, 3}, {2, 3, 4}, {2, 4, 4}};

/// Tries every offset for every buffer, in order of their starts, and keeps each layout of the live ones.
bool fits_by_brute_force(const std::vector<Buffer>& buffers, int64_t capacity) {
  using Layout = std::vector<int>;  // for each byte, the last step in which it is taken, or -1
  std::set<Layout> layouts{Layout(capacity, -1)};
  for (const auto [size, first, last] : buffers) {
    std::set<Layout> next;
    for (Layout layout : layouts) {
      for (int& step : layout) step = step < first ? -1 : step;
      for (int64_t offset = 0; offset + size <= capacity; ++offset) {
        if (std::count(&layout[offset], &layout[offset] + size, -1) < size) continue;
        Layout taken = layout;
        std::fill_n(&taken[offset], size, last);
        next.insert(taken);
      }
    }
    layouts = next;
  }
  return !layouts.empty();
}

/// Every step holds exactly `bytes`, which now and then no plan achieves.
std::vector<Buffer> brimful(std::mt19937& random, int steps, int64_t bytes, int64_t largest) {
  std::vector<Buffer> buffers;
  for (int step = 0; step < steps; ++step) {
    int64_t room = bytes;
    for (Buffer& buffer : buffers) {
      if (buffer.last_step != step - 1 || random() % 3 == 0) continue;
      buffer.last_step = step;
      room -= buffer.size;
    }
    for (; room > 0; room -= buffers.back().size) {
      buffers.push_back({std::min<int64_t>(room, 1 + random() % largest), step, step});
    }
  }
  return buffers;
}

/// A rectangle of `steps` by `bytes`, filled without a gap and so known to fit, in random order.
std::vector<Buffer> jigsaw(std::mt19937& random, int steps, int bytes) {
  std::vector<Buffer> buffers;
  std::vector<int> floors(steps);
  while (std::ranges::min(floors) < bytes) {
    const auto first = static_cast<int>(std::ranges::min_element(floors) - floors.begin());
    const int floor = floors[first];
    const int size = std::min<int>(bytes - floor, 1 + random() % (bytes / 3));
    int last = first;
    while (last + 1 < steps && floors[last + 1] == floor && random() % 5 != 0) ++last;
    std::fill(floors.begin() + first, floors.begin() + last + 1, floor + size);
    buffers.push_back({size, first, last});
    std::swap(buffers.back(), buffers[random() % buffers.size()]);
  }
  return buffers;
}

Verdict checked_verdict(const std::vector<Buffer>& buffers, int64_t capacity, int64_t steps = kPlenty) {
  const Finding finding = ExactSearch(buffers).fit(capacity, steps);
  if (finding.verdict == Verdict::Fits) verify(buffers, {finding.offsets, capacity});
  return finding.verdict;
}

TEST(Search, AgreesWithBruteForce) {
  constexpr int64_t kBytes = 7;
  int impossible = 0;
  for (int seed = 0; seed < 4000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Buffer> buffers = brimful(random, 8 + seed % 40, kBytes, 4);
    const Verdict verdict = checked_verdict(buffers, kBytes);
    if (verdict == Verdict::Fits) continue;  // its plan is the proof
    ASSERT_EQ(verdict, Verdict::Impossible);
    ++impossible;

    const Plan plan = plan_arena(buffers, 1, {.search_steps = kPlenty});
    verify(buffers, plan);
    ASSERT_GT(plan.arena_bytes, kBytes);
    ASSERT_EQ(plan.least_possible_bytes, plan.arena_bytes);
    ASSERT_FALSE(fits_by_brute_force(buffers, plan.arena_bytes - 1));
  }
  EXPECT_GE(impossible, 100);
}

TEST(Search, JumpsBackForTheDeadEndsOfBothChoices) {
  const std::vector<Buffer> buffers{{2, 0, 8},   {4, 2, 3},   {2, 4, 12},  {3, 5, 5},
                                    {1, 6, 11},  {3, 11, 15}, {2, 12, 18}, {3, 16, 16},
                                    {3, 17, 20}, {2, 17, 25}, {2, 19, 22}, {3, 21, 21}};
  EXPECT_EQ(checked_verdict(buffers, 7), Verdict::Fits);
}

TEST(Search, SolvesJigsaws) {
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const int bytes = seed % 2 == 0 ? 12 : 100;
    ASSERT_EQ(checked_verdict(jigsaw(random, 4 + seed % 12, bytes), bytes), Verdict::Fits) << "seed " << seed;
  }
}

TEST(Search, TakesEmptyBuffersAndNone) {
  EXPECT_EQ(checked_verdict({}, 0), Verdict::Fits);
  EXPECT_EQ(checked_verdict({{0, 0, 3}, {2, 1, 1}, {0, 5, 5}}, 2), Verdict::Fits);
  EXPECT_EQ(checked_verdict({{0, 0, 3}, {2, 1, 1}}, 1), Verdict::Impossible);
}

TEST(Search, TakesSizesThatNearlyOverflow) {
  constexpr int64_t kUnit = std::numeric_limits<int64_t>::max() / 12;
  std::vector<Buffer> buffers = kKnot;
  for (Buffer& buffer : buffers) buffer.size *= kUnit;
  const Plan plan = plan_arena(buffers, 1);
  EXPECT_EQ(plan.arena_bytes, 5 * kUnit);
  EXPECT_EQ(plan.least_possible_bytes, 5 * kUnit);
}

TEST(Search, StopsWhenItsStepsAreSpent) {
  std::mt19937 random(0);
  constexpr int64_t kBudget = 200'000;
  int64_t steps = kBudget;
  EXPECT_EQ(ExactSearch(brimful(random, 200, 1000, 100)).fit(1000, steps).verdict, Verdict::Undecided);
  EXPECT_LE(steps, 0);
  EXPECT_GT(steps, -kBudget / 2);
}

TEST(Search, FindsAKnotAtTheEndOfADeepNetwork) {
  constexpr int kDepth = 100'000;
  std::vector<Buffer> buffers;
  for (int step = -kDepth; step < 0; ++step) buffers.push_back({1, step - 1, step});
  EXPECT_EQ(checked_verdict(buffers, 2), Verdict::Fits);
  buffers.insert(buffers.end(), kKnot.begin(), kKnot.end());
  buffers.push_back({1, -1, 4});
  EXPECT_EQ(checked_verdict(buffers, 5), Verdict::Impossible);
}

TEST(Search, ReachesTheBoundWhereTheHeuristicsMissIt) {
  std::mt19937 random(0);
  std::vector<Buffer> buffers;
  for (int part = 0; part < 20; ++part) {
    for (const auto [size, first, last] : jigsaw(random, 10, 100)) {
      buffers.push_back({size, 10 * part + first, 10 * part + last});
    }
  }
  const Plan rough = plan_arena(buffers, 1, {.search_steps = 0});
  EXPECT_GT(rough.arena_bytes, 100);
  EXPECT_EQ(plan_arena(buffers, 1, {.capacity = rough.arena_bytes}).offsets, rough.offsets);

  const Plan plan = plan_arena(buffers, 1, {.search_steps = kPlenty});
  verify(buffers, plan);
  EXPECT_EQ(plan.arena_bytes, 100);
}

TEST(Search, ProvesNothingThatRestsOnPadding) {
  const Plan plan = plan_arena(std::vector<Buffer>{{1, 0, 0}, {60, 0, 0}}, 64);
  EXPECT_EQ(plan.least_possible_bytes, 65);
}

}  // namespace
}  // namespace sureshot::memory
