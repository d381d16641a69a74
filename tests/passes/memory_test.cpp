// What the passes should save of memory. random_graph_test and poisoned_run_test check the values.

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "passes/regions.h"
#include "pipeline/plan_storages.h"
#include "pipeline/stream_weights.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

class Memory : public testing::Test {
 protected:
  Tensor input(const Shape& shape) {
    return builder.input("x" + std::to_string(inputs_++), DType::F32, shape);
  }

  Tensor weights(const Shape& shape) {
    return builder.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  Tensor conv(const Tensor& x, int64_t channels, int64_t taps = 3, int64_t stride = 1) {
    const ops::Window window{.size = taps, .stride = stride, .pad_before = taps / 2, .pad_after = taps / 2};
    return ops::conv(x, weights({channels, x.dim(1), taps, taps}), std::nullopt, {window, window}, 1);
  }

  Pipeline pipeline_of(const Tensor& output, Goal goal = Goal::Speed) {
    builder.output("y", output);
    return prepare(builder.graph(), {.goal = goal}).pipeline;
  }

  static int64_t bound_of(const Pipeline& pipeline) {
    return plan_storages(pipeline.storages, Storage::Kind::Arena, pipeline.launches).lower_bound_bytes;
  }

  static auto count_overwrites(const Pipeline& pipeline) {
    return std::ranges::count_if(pipeline.launches,
                                 [](const Launch& launch) { return launch.overwrites.has_value(); });
  }

  static constexpr int64_t kChannel = int64_t{128} * 128 * 4;  // the bytes of one channel of `image`
  Tensor image() { return input({1, 3, 128, 128}); }

  Builder builder;

 private:
  Random random_{0};
  int inputs_ = 0;
};

TEST_F(Memory, AResidualSumOverwritesItsShortcut) {
  const Tensor x = conv(image(), 32);
  const Tensor sum = ops::relu(ops::add(conv(conv(x, 8, 1), 32), x));
  EXPECT_EQ(bound_of(pipeline_of(conv(sum, 1))), (32 + 8) * kChannel);
}

TEST_F(Memory, ASoftmaxOverwritesItsScores) {
  const Tensor scores = ops::matmul(input({100, 8}), weights({8, 160}));
  EXPECT_EQ(bound_of(pipeline_of(ops::matmul(ops::softmax(scores, {1}), weights({160, 2})))), 100 * 160 * 4);
}

TEST_F(Memory, NothingOverwritesWhatAWindowStillReads) {
  const Tensor x = conv(image(), 8);
  EXPECT_EQ(count_overwrites(pipeline_of(conv(ops::add(conv(x, 8), x), 1))), 0);
}

TEST_F(Memory, NothingOverwritesAValueWhileAViewOfItLives) {
  const Tensor x = ops::matmul(input({16, 8}), weights({8, 16}));
  const Tensor y = ops::matmul(ops::softmax(x, {1}), ops::transpose(x, {1, 0}));
  EXPECT_EQ(count_overwrites(pipeline_of(y)), 0);
}

TEST_F(Memory, NothingOverwritesTheCallersInput) {
  EXPECT_EQ(count_overwrites(pipeline_of(ops::matmul(ops::softmax(input({16, 8}), {1}), weights({8, 8})))),
            0);
}

TEST_F(Memory, TheCheckerCatchesAnOverwriteOfWhatIsStillNeeded) {
  const Tensor x = ops::matmul(input({16, 8}), weights({8, 16}));
  Pipeline pipeline = pipeline_of(ops::matmul(ops::softmax(x, {1}), x));
  ASSERT_EQ(pipeline.launches.size(), 3);
  EXPECT_NO_THROW(bound_of(pipeline));
  pipeline.launches[1].overwrites = 0;
  EXPECT_ANY_THROW(bound_of(pipeline));
}

TEST_F(Memory, ABranchThatNeedsMuchAndLeavesLittleGoesFirst) {
  const Tensor x = image();
  const Tensor leaves_much = conv(x, 24, 5);
  const Tensor needs_much = conv(conv(x, 32), 1);
  EXPECT_EQ(bound_of(pipeline_of(conv(
                ops::concat({conv(leaves_much, 1), conv(ops::multiply(leaves_much, needs_much), 1)}, 1), 1))),
            (32 + 1) * kChannel);
}

TEST_F(Memory, ManyBranchesThatTheModelListsSideBySideRunOneByOne) {
  std::vector<Tensor> branches;
  for (int i = 0; i < 100; ++i) branches.push_back(conv(image(), 16));
  for (Tensor& branch : branches) branch = conv(branch, 1);
  EXPECT_EQ(bound_of(pipeline_of(ops::concat(branches, 1))), 16 * kChannel);
}

TEST_F(Memory, ADenseBlockIsOneBuffer) {
  std::vector parts{conv(image(), 8)};
  for (int layer = 0; layer < 4; ++layer) parts.push_back(conv(ops::relu(ops::concat(parts, 1)), 4));
  const Pipeline pipeline = pipeline_of(conv(ops::concat(parts, 1), 1));
  EXPECT_EQ(pipeline.launches.size(), 6);
  EXPECT_EQ(bound_of(pipeline), 24 * kChannel);
}

TEST_F(Memory, BoundsFollowStridesAndStopAtThePadding) {
  const Tensor x = image();
  const Tensor y = conv(x, 8, 5, 2);
  for (const auto& [rows, read] :
       {std::pair(Interval{0, 3}, Interval{0, 8}), {{10, 13}, {18, 28}}, {{60, 63}, {118, 127}}}) {
    Demand demand(builder.graph(), y.id(), {{0, 0}, {0, 7}, rows, {0, 63}});
    demand.add(y.id());
    EXPECT_EQ(demand.of(x.id()), (Region{{0, 0}, {0, 2}, read, {0, 127}}));
  }
}

TEST_F(Memory, StripsKeepTheWidestValueOutOfTheArenaAndShareTheirKernels) {
  const Pipeline pipeline = pipeline_of(conv(conv(conv(image(), 64), 8, 3, 2), 8), Goal::Memory);
  EXPECT_LE(bound_of(pipeline), 2 * kChannel);
  std::set<std::string> kernels;
  for (const Launch& launch : pipeline.launches) kernels.insert(to_string(launch.kernel));
  EXPECT_GT(pipeline.launches.size(), 20);
  EXPECT_LE(kernels.size(), 3 * 3);
}

TEST(WeightStreams, RunAheadByTheWindowAndCopyAgainAfterALongGap) {
  const std::vector<std::vector<WeightRange>> reads{
      {{0, 100}, {128, 10}}, {{192, 50}}, {{256, 50}, {192, 50}}, {{320, 500}}, {{832, 500}}, {{0, 100}}};
  std::vector<std::array<int64_t, 5>> stays;
  for (const auto& [from, life, first_reader] : stream_weights(reads, 200).stays)
    stays.push_back({from, life.size, life.first_step, first_reader, life.last_step});
  EXPECT_EQ(stays, (std::vector<std::array<int64_t, 5>>{{0, 138, 0, 0, 0},
                                                        {192, 50, 0, 1, 2},
                                                        {256, 50, 0, 2, 2},
                                                        {320, 500, 2, 3, 3},
                                                        {832, 500, 3, 4, 4},
                                                        {0, 100, 4, 5, 5}}));
}

}  // namespace
}  // namespace sureshot::test
