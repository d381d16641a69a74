// Where values lie, and which launches share a step. random_graph_test and poisoned_run_test check the
// values.

#include "pipeline/stream_weights.h"
#include "tests/common/small_network.h"

namespace sureshot::test {
namespace {

using Views = SmallNetwork;
using Steps = SmallNetwork;
using Overwrites = SmallNetwork;

auto count_overwrites(const Pipeline& pipeline) {
  return std::ranges::count_if(pipeline.launches,
                               [](const Launch& launch) { return launch.overwrites.has_value(); });
}

TEST_F(Views, ADenseBlockIsOneBuffer) {
  std::vector parts{conv(image(), 8)};
  for (int layer = 0; layer < 4; ++layer) parts.push_back(conv(ops::relu(ops::concat(parts, 1)), 4));
  const Pipeline pipeline = pipeline_of(conv(ops::concat(parts, 1), 1));
  EXPECT_EQ(pipeline.launches.size(), 6);
  EXPECT_EQ(bound_of(pipeline), 24 * kChannel);
}

TEST_F(Views, RunADenseBlockInOneBufferWithPrologues) {
  Tensor x = conv(thumbnail(3), 16);
  for (int layer = 0; layer < 3; ++layer) x = ops::concat({x, conv(ops::relu(norm(x)), 8)}, 1);
  const std::vector<Launch> result = launches({conv(x, 4)});
  ASSERT_EQ(result.size(), 5);
  for (size_t i = 1; i < 4; ++i) EXPECT_EQ(result[i].output.storage, result[0].output.storage);
}

TEST_F(Steps, AreNotSharedIfThatWouldRaiseThePeak) {
  const Tensor x = thumbnail(8);
  const auto branch = [&] { return ops::reduce_max(ops::softmax(conv(x, 8), {1}), {0}); };
  const Tensor wide = ops::broadcast_to(x, {2000, 8, 9, 9});
  const auto large = [&](const Tensor& y) {
    return ops::matmul(ops::softmax(ops::multiply(wide, y), {3}), weights({9, 1}));
  };
  const std::vector<Launch> result = launches({large(branch()), large(ops::tanh(x))});
  std::map<int64_t, int> large_in_step;
  for (const Launch& launch : result)
    large_in_step[launch.step] += element_count(launch.kernel.output.shape) == 2000 * 8 * 81;
  int total = 0;
  for (const auto& [step, count] : large_in_step) {
    EXPECT_LE(count, 1) << "in step " << step;
    total += count;
  }
  EXPECT_GE(total, 2);
}

TEST_F(Overwrites, AResidualSumOverwritesItsShortcut) {
  const Tensor x = conv(image(), 32);
  const Tensor sum = ops::relu(ops::add(conv(conv(x, 8, 1), 32), x));
  EXPECT_EQ(bound_of(pipeline_of(conv(sum, 1))), (32 + 8) * kChannel);
}

TEST_F(Overwrites, ASoftmaxOverwritesItsScores) {
  const Tensor scores = ops::matmul(input({100, 8}), weights({8, 160}));
  EXPECT_EQ(bound_of(pipeline_of(ops::matmul(ops::softmax(scores, {1}), weights({160, 2})))), 100 * 160 * 4);
}

TEST_F(Overwrites, NothingOverwritesWhatAWindowStillReads) {
  const Tensor x = conv(image(), 8);
  EXPECT_EQ(count_overwrites(pipeline_of(conv(ops::add(conv(x, 8), x), 1))), 0);
}

TEST_F(Overwrites, NothingOverwritesAValueWhileAViewOfItLives) {
  const Tensor x = ops::matmul(input({16, 8}), weights({8, 16}));
  const Tensor y = ops::matmul(ops::softmax(x, {1}), ops::transpose(x, {1, 0}));
  EXPECT_EQ(count_overwrites(pipeline_of(y)), 0);
}

TEST_F(Overwrites, NothingOverwritesTheCallersInput) {
  EXPECT_EQ(count_overwrites(pipeline_of(ops::matmul(ops::softmax(input({16, 8}), {1}), weights({8, 8})))),
            0);
}

TEST_F(Overwrites, TheCheckerCatchesAnOverwriteOfWhatIsStillNeeded) {
  const Tensor x = ops::matmul(input({16, 8}), weights({8, 16}));
  Pipeline pipeline = pipeline_of(ops::matmul(ops::softmax(x, {1}), x));
  ASSERT_EQ(pipeline.launches.size(), 3);
  EXPECT_NO_THROW(bound_of(pipeline));
  pipeline.launches[1].overwrites = 0;
  EXPECT_ANY_THROW(bound_of(pipeline));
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
