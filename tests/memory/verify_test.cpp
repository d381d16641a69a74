#include "memory/verify.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/error.h"
#include "tests/memory/networks.h"

namespace sureshot::memory {
namespace {

auto is_bug(const char* message) { return testing::ThrowsMessage<dmlc::Error>(testing::HasSubstr(message)); }

TEST(Verify, NamesBothBuffersOfAnOverlap) {
  const std::vector<Buffer> buffers{{8, 0, 2}, {8, 2, 3}};
  EXPECT_NO_THROW(verify(buffers, {{0, 8}, 16, 16}));
  EXPECT_THAT([&] { verify(buffers, {{0, 7}, 16, 16}); },
              is_bug("buffer 1 (8 bytes at 7, steps 2 to 3) overlaps buffer 0 (8 bytes at 0, steps 0 to 2)"));
}

TEST(Verify, BuffersMustLieInTheArena) {
  const std::vector<Buffer> buffers{{8, 0, 0}};
  EXPECT_THAT([&] { verify(buffers, {{1}, 8, 8}); }, is_bug("outside the arena"));
  EXPECT_THAT([&] { verify(buffers, {{-1}, 8, 8}); }, is_bug("outside the arena"));
  EXPECT_THAT([&] { verify(buffers, {{}, 8, 8}); }, is_bug("0 offsets for 1 buffers"));
}

TEST(Verify, AgreesWithThePairwiseDefinitionOnDisturbedPlans) {
  constexpr int kPlans = 1000;
  int faulty = 0;
  for (int seed = 0; seed < kPlans; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::vector<Buffer> buffers = random_buffers(random, 2 + seed % 12, 20);
    Plan plan = plan_arena(buffers, 1);
    plan.arena_bytes += 2000;
    plan.offsets[random() % buffers.size()] +=
        1 + static_cast<int64_t>(random() % (seed % 2 == 0 ? 2 : 2000));

    if (any_overlap(buffers, plan.offsets)) {
      ++faulty;
      ASSERT_THAT([&] { verify(buffers, plan); }, is_bug("overlaps"));
    } else {
      ASSERT_NO_THROW(verify(buffers, plan));
    }
  }
  EXPECT_GT(faulty, kPlans / 5);
  EXPECT_LT(faulty, kPlans * 4 / 5);
}

}  // namespace
}  // namespace sureshot::memory
