// Stages that are placed again and again, at sizes that change a little or much.

#include "runtime/open_arena.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "memory/verify.h"

namespace sureshot::runtime {
namespace {

constexpr int kStages = 6;
constexpr int kStepsOfStage = 4;

/// Each stage has a symbol, of which its blocks' sizes are multiples.
class Stages {
 public:
  explicit Stages(std::minstd_rand& random) : formulas_(kStages), buffers_(heap_allocator()) {
    artifact::OpenPlan& plan = manifest_.open_plan.emplace();
    manifest_.script.clear();
    for (int stage = 0; stage < kStages; ++stage) {
      manifest_.script.push_back({RunSegment{stage}});
      manifest_.kernels.push_back({.step = int64_t{stage} * kStepsOfStage, .segment = stage});
      const Dim size = Dim::symbol(std::to_string(stage), {0, 1 << 20}, stage, 8);
      plan.blocks.push_back({size * 1024, stage * kStepsOfStage, stage * kStepsOfStage, stage});
      for (int i = 0; i < 5; ++i) {
        const int first = stage * kStepsOfStage + static_cast<int>(random() % kStepsOfStage);
        const Dim bytes = size * 64 * static_cast<int64_t>(1 + random() % 2);
        plan.blocks.push_back({bytes, first, first + static_cast<int>(random() % 10), stage});
      }
    }
    std::vector<int>& order = plan.orders.emplace_back(plan.blocks.size());
    std::iota(order.begin(), order.end(), 0);
    arena_.emplace(manifest_, formulas_, buffers_);
  }

  /// Checks that blocks that live at once lie apart, and that the bound is exact. Gives the moves of stages.
  int64_t run(const std::vector<int64_t>& symbols) {
    OpenArena& arena = arena_.value();
    const int64_t moves = arena.moves();
    buffers_.begin_run();
    arena.begin_run();
    for (int stage = 0; stage < kStages; ++stage) {
      formulas_.set(stage, symbols[stage]);
      arena.place_blocks(stage);
    }
    std::vector<memory::Buffer> blocks;
    std::vector<int64_t> offsets;
    for (const auto& [bytes, first_step, last_step, stage] : manifest_.open_plan.value().blocks) {
      offsets.push_back(static_cast<std::byte*>(arena.address_of(std::ssize(blocks))) -
                        static_cast<std::byte*>(buffers_.all().front().data()));
      blocks.push_back({bytes.evaluate(symbols), first_step, last_step});
    }
    for (size_t i = 0; i < blocks.size(); ++i) offsets[i] = blocks[i].size == 0 ? 0 : offsets[i];
    memory::verify(blocks, {offsets, arena.height().bytes});
    EXPECT_EQ(arena.height().lower_bound_bytes, peak_live_bytes(blocks, timeline_of(blocks)));
    return arena.moves() - moves;
  }

 private:
  artifact::Manifest manifest_;
  FormulaTable formulas_;
  KeptBuffers buffers_;
  std::optional<OpenArena> arena_;
};

TEST(OpenArena, KeepsBlocksApartAndItsBoundExactWhateverRanBefore) {
  std::minstd_rand random(1);
  for (int plan = 0; plan < 30; ++plan) {
    Stages stages(random);
    std::vector<int64_t> symbols(kStages, 1);
    for (int run = 0; run < 100; ++run) {
      int64_t& symbol = symbols[random() % kStages];
      symbol = static_cast<int64_t>(random() % 4 == 0 ? random() % 4000 : symbol / 4 * 4 + random() % 4);
      stages.run(symbols);
    }
  }
}

TEST(OpenArena, SmallStagesStayWhileTheirSizesChangeALittle) {
  std::minstd_rand random(1);
  Stages stages(random);
  stages.run({10'000, 5, 5, 5, 5, 5});
  EXPECT_EQ(stages.run({10'000, 9, 0, 3, 12, 7}), 0);
  EXPECT_GT(stages.run({10'000, 9, 0, 3, 500, 7}), 0);
}

}  // namespace
}  // namespace sureshot::runtime
