// Whole networks as machine code, with random schedules, and with poison wherever the plan says that nothing
// lives.

#include "tests/common/poisoned_run.h"

#include <gtest/gtest.h>

#include "graph/evaluate.h"
#include "te/transform.h"
#include "tests/common/compare.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_chains.h"
#include "tests/common/random_convolution.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

void check(const Graph& graph, const Prepared& prepared, Random& random) {
  const std::vector<Bytes> inputs = random_inputs(graph, random);
  const std::vector<Bytes> expected = evaluate(graph, inputs);
  const std::vector<Bytes> got = run_poisoned(prepared, inputs, random);
  for (size_t i = 0; i < got.size(); ++i)
    ASSERT_TRUE(are_close(DType::F32, got[i].span(), expected[i].span(), 1e-4))
        << to_string(prepared.pipeline);
}

// --gtest_random_seed=N draws other graphs.
TEST(PoisonedRuns, OfRandomGraphs) {
  constexpr int kGraphs = 120;
  int overwrites = 0;
  int strips = 0;
  for (int seed = GTEST_FLAG_GET(random_seed) * kGraphs, end = seed + kGraphs; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Graph graph = RandomGraph(seed).build(10);
    const Prepared prepared = seed % 3 == 0 ? prepare_in_strips(graph, random) : prepare(graph, {});
    ASSERT_NO_FATAL_FAILURE(check(graph, prepared, random));
    for (const Launch& launch : prepared.pipeline.launches) {
      overwrites += launch.overwrites.has_value();
      strips += launch.strip.has_value();
    }
  }
  EXPECT_GT(overwrites, 10);
  EXPECT_GT(strips, 100);
}

/// Residual, dense and inverted blocks, on an image whose rows leave tiles and boxes unfilled.
Graph blocks(int64_t height, int64_t width, Random& random) {
  Builder builder;
  const auto conv = [&](const Tensor& x, int64_t channels, int64_t taps, int64_t groups = 1) {
    const Shape shape{channels, x.dim(1).value() / groups, taps, taps};
    const Tensor weights =
        builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
    const ops::Window window{.size = taps, .pad_before = taps / 2, .pad_after = taps / 2};
    return ops::scale(ops::conv(x, weights, std::nullopt, {window, window}, groups),
                      0.3 / static_cast<double>(taps));
  };
  Tensor x = conv(builder.input("x", DType::F32, {1, 3, height, width}), 8, 3);
  x = ops::relu(ops::add(conv(ops::relu(conv(x, 4, 1)), 8, 3), x));
  x = ops::add(conv(conv(ops::relu(conv(x, 24, 1)), 24, 3, 24), 8, 1), x);
  x = ops::add(conv(ops::tanh(x), 8, 3, 8), conv(x, 8, 1));
  std::vector parts{ops::softmax(x, {1})};
  for (int layer = 0; layer < 2; ++layer) parts.push_back(conv(ops::relu(ops::concat(parts, 1)), 4, 3));
  builder.output("y", conv(ops::concat(parts, 1), 5, 1));
  return std::move(builder).finish();
}

TEST(PoisonedRuns, OfTheUsualBlocks) {
  for (int seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Graph graph = blocks(random.between(4, 11), random.between(2, 9), random);
    ASSERT_NO_FATAL_FAILURE(
        check(graph, seed % 4 == 0 ? prepare_in_strips(graph, random) : prepare(graph, {}), random));
  }
}

TEST(PoisonedRuns, OfWinogradsAlgorithm) {
  constexpr int kGraphs = 40;
  BiasedJudge judge;
  std::set<int64_t> points;
  for (int seed = GTEST_FLAG_GET(random_seed) * kGraphs, end = seed + kGraphs; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Graph graph = random_convolution(random);
    const CompileJob job{.target = host_target(), .judge = &judge};
    const Prepared prepared = seed % 3 == 0 ? prepare_in_strips(graph, random, job) : prepare(graph, job);
    ASSERT_NO_FATAL_FAILURE(check(graph, prepared, random));
    for (const Launch& launch : prepared.pipeline.launches) {
      if (const auto form = te::match_transform(launch.kernel))
        points.insert(launch.kernel.program.extents[form->reduced.front()].value());
    }
  }
  EXPECT_EQ(points, (std::set<int64_t>{4, 6, 8}));
}

TEST(PoisonedRuns, OfAttention) {
  constexpr int kGraphs = 60;
  BiasedJudge judge;
  int merged = 0;
  for (int seed = GTEST_FLAG_GET(random_seed) * kGraphs, end = seed + kGraphs; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Graph graph = random_attention(random);
    const CompileJob job{.target = host_target(), .judge = &judge};
    const Prepared prepared = seed % 4 == 0 ? prepare_in_strips(graph, random, job) : prepare(graph, job);
    ASSERT_NO_FATAL_FAILURE(check(graph, prepared, random));
    merged += std::ranges::any_of(prepared.pipeline.launches, [](const Launch& launch) {
      return te::match_attention(launch.kernel).has_value();
    });
  }
  EXPECT_GT(merged, kGraphs * 3 / 4);
}

}  // namespace
}  // namespace sureshot::test
