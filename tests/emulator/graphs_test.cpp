// Which runs get a CUDA graph.

#include <random>

#include "runtime/cuda/graph_cache.h"
#include "tests/emulator/small_model.h"

namespace sureshot::test {
namespace {

using cuda::GraphCache;

class Graphs : public SmallModel {
 protected:
  Graphs() {
    count_calls<&Driver::cuStreamBeginCapture_v2>(driver);
    count_calls<&Driver::cuGraphInstantiateWithFlags>(driver);
    count_calls<&Driver::cuGraphLaunch>(driver);
  }

  static int graphs() {
    EXPECT_EQ(calls<&Driver::cuStreamBeginCapture_v2>, calls<&Driver::cuGraphInstantiateWithFlags>);
    return calls<&Driver::cuGraphInstantiateWithFlags>;
  }
  static int replays() { return calls<&Driver::cuGraphLaunch>; }
};

TEST_F(Graphs, AreNotMadeForRandomLengths) {
  load();
  std::minstd_rand random(1);
  for (int i = 0; i < 500; ++i) run(static_cast<int64_t>(1 + random() % 256));
  EXPECT_EQ(graphs(), 0);
}

TEST_F(Graphs, AreNotMadeForALengthThatGrows) {
  load();
  for (int length = 1; length <= 500; ++length) run(length);
  EXPECT_EQ(graphs(), 0);
}

TEST_F(Graphs, AreMadeOnceForEachLengthThatRecurs) {
  load();
  for (int i = 0; i < 300; ++i) run(1 + i % 3);
  EXPECT_EQ(graphs(), 3);
  EXPECT_EQ(replays(), 300 - 3 * (GraphCache::kRunsToCapture - 1));
}

TEST_F(Graphs, AreMadeAtLoadForFixedSizes) {
  artifact::Manifest& manifest = artifact.manifest;
  manifest.symbols.clear();
  manifest.inputs[0].shape = manifest.outputs[0].shape = {manifest.kernels[0].tasks = kMost};
  load();
  EXPECT_EQ(graphs(), 1);
  run(kMost);
  EXPECT_EQ(std::pair(graphs(), replays()), std::pair(1, 1));
}

TEST_F(Graphs, ServeRunsWhoseSeedsDiffer) {
  artifact.manifest.symbols.push_back(
      {.name = "seed", .range = {0, 1L << 52}, .from_data = true, .is_seed = true});
  load();
  for (int i = 0; i < 20; ++i) run(3);
  EXPECT_EQ(std::pair(graphs(), replays()), std::pair(1, 21 - GraphCache::kRunsToCapture));
}

TEST_F(Graphs, AreNotReplayedOnceTheCopiesOfOpenTensorsHaveMoved) {
  artifact::Manifest& manifest = artifact.manifest;
  manifest.symbols[0].usual = 8;
  manifest.inputs[0].shape =
      manifest.outputs[0].shape = {manifest.kernels[0].tasks = dim_of(manifest.symbols, 0)};
  load();
  for (const int64_t length : {int64_t{3}, kMost, int64_t{3}}) {
    for (int i = 0; i < 10; ++i) run(length);
  }
  EXPECT_GE(graphs(), 2);
}

TEST_F(Graphs, ServeResultsThatStayOnTheGpu) {
  load();
  cuda::DevicePointer last = pool().allocate(kMost);
  for (int i = 0; i < 100; ++i) {
    const cuda::DevicePointer result = pool().allocate(kMost);
    run(kMost, result);
    pool().free(std::exchange(last, result));
  }
  pool().free(last);
  EXPECT_EQ(graphs(), 5);  // one for each block that the pool comes to have
  EXPECT_EQ(replays(), 100 - 5 * (GraphCache::kRunsToCapture - 1));
}

/// The cache alone, with graphs that are only counted.
class Policy : public testing::Test {
 protected:
  bool has_graph(int64_t key) {
    return cache_.graph_for({key}, [&] { return made.emplace_back(std::make_shared<int>()); }) != nullptr;
  }
  int64_t alive() const {
    return std::ranges::count_if(made, [](const cuda::Resource& graph) { return graph.use_count() > 1; });
  }

  std::vector<cuda::Resource> made;

 private:
  GraphCache cache_;
};

TEST_F(Policy, NoNumberOfShapesMakesItThrash) {
  constexpr int kRuns = 20000;
  std::minstd_rand random(1);
  for (const int shapes : {8, 32, 33, 40, 50, 64, 80, 100, 128, 256, 512}) {
    made.clear();
    for (int i = 0; i < kRuns; ++i) has_graph(1000L * shapes + static_cast<int64_t>(random() % shapes));
    EXPECT_LE(made.size(), kRuns / 50) << shapes << " shapes";
    EXPECT_LE(alive(), GraphCache::kMostGraphs);
  }
}

TEST_F(Policy, GraphsThatAreNoLongerUsedGiveWay) {
  for (int key = 0; key < GraphCache::kMostGraphs; ++key) {
    for (int i = 0; i < GraphCache::kRunsToCapture; ++i) has_graph(key);
  }
  EXPECT_EQ(alive(), GraphCache::kMostGraphs);
  for (int i = 1; i < GraphCache::kRunsToCapture; ++i) EXPECT_FALSE(has_graph(-1));
  EXPECT_TRUE(has_graph(-1));
  EXPECT_EQ(alive(), GraphCache::kMostGraphs);
  EXPECT_EQ(made.front().use_count(), 1);
}

}  // namespace
}  // namespace sureshot::test
