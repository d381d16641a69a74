#include <gtest/gtest.h>

#include "driver/compile.h"
#include "schedule/cpu/sketches.h"
#include "tests/common/compare.h"
#include "tests/common/guarded_run.h"
#include "tests/common/knob_coverage.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

/// The host's instructions under the tiles of any machine: LLVM splits or joins the vectors.
Target random_target(Random& random) {
  Target target = host_target();
  target.vector_bytes = random.among<int64_t>({16, 32, 32, 64});
  target.vector_registers = random.among<int64_t>({16, 32});
  return target;
}

void check_kernel(const te::Kernel& kernel, Random& random, KnobCoverage& coverage) {
  std::vector<Bytes> inputs;
  for (const te::Operand& input : kernel.inputs)
    inputs.push_back(random.elements(input.type, input.span(), random.texture()));
  const std::vector<std::byte> expected = interpreted(kernel, inputs);

  const Target target = random_target(random);
  const auto spaces = cpu::spaces_of(kernel, target);
  const auto& space = spaces.size() > 1 && random.one_in(2) ? spaces.back() : spaces.front();
  for (const Point& point : space->sample(space->sketch() == "contraction" ? 4 : 2, random.engine)) {
    SCOPED_TRACE(to_string(space->schedule_at(point)) + " with " + std::to_string(target.vector_bytes) +
                 "-byte vectors for\n" + to_string(kernel));
    const Lowered lowered = space->lower(point);
    const Outcome outcome = run_guarded(kernel, lowered, target, inputs, random);
    ASSERT_TRUE(outcome.stayed_inside) << to_string(lowered.function);
    ASSERT_EQ(outcome.status, 0);
    ASSERT_TRUE(are_close(kernel.output.type, outcome.result, expected, 1e-4));

    const Analysis analysis = space->analyze(point);
    ASSERT_EQ(analysis.tasks, lowered.function.tasks.value());
    ASSERT_TRUE(std::isfinite(analysis.estimate_us) && analysis.estimate_us > 0);
    ASSERT_EQ(space->point_of(space->schedule_at(point)), point);
    coverage.note(*space, point);
  }
}

// --gtest_random_seed=N draws other graphs.
TEST(RandomSchedules, MatchTheInterpreterAndStayInsideTheirBuffers) {
  constexpr int kGraphs = 300;
  const int first = GTEST_FLAG_GET(random_seed) * kGraphs;
  KnobCoverage coverage;
  for (int seed = first; seed < first + kGraphs; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    for (const Launch& launch : prepare(RandomGraph(seed).build(), {}).pipeline.launches) {
      ASSERT_NO_FATAL_FAILURE(check_kernel(launch.kernel, random, coverage));
    }
  }
  // The algorithms have tests of their own, and so have narrow weights. A map has no taps.
  EXPECT_EQ(
      coverage.missed(cpu::kSketches),
      (KnobCoverage::Names{"attention", "decode_attention", "transform", "contraction.decode",
                           "contraction.short_sums", "contraction.streams", "map.reuse", "map.unroll"}));
}

/// Where vectors meet padding, mirrored indices, small strides, another axis of memory, or float64.
TEST(RandomSchedules, OfKernelsAlongPixels) {
  constexpr int kGraphs = 25;
  KnobCoverage coverage;
  for (int seed = GTEST_FLAG_GET(random_seed) * kGraphs, end = seed + kGraphs; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    Builder builder;
    const Tensor x = builder.input("x", DType::F32,
                                   {1, random.between(1, 19), random.between(6, 9), random.between(17, 70)});
    const Tensor wide = builder.input("wide", DType::F64, {x.dim(3), x.dim(3)});
    const ops::Window window{.size = 3, .stride = random.between(1, 4), .pad_before = 1, .pad_after = 2};
    builder.output("pool", ops::max_pool(x, {window, window}));
    builder.output("pad", ops::pad(x, {{}, {}, {1, 0}, {3, 5}}, ops::Border::Reflect));
    builder.output("turned", ops::relu(ops::transpose(x, {0, 3, 2, 1})));
    builder.output("reversed", ops::reverse(x, {3}));
    builder.output("product", ops::matmul(ops::cast(x, DType::F64), wide));
    for (const Launch& launch : prepare(std::move(builder).finish(), {}).pipeline.launches)
      ASSERT_NO_FATAL_FAILURE(check_kernel(launch.kernel, random, coverage));
  }
  EXPECT_EQ(coverage.missed(std::array{cpu::kWindow, cpu::kTranspose}), KnobCoverage::Names());
}

TEST(RandomSchedules, OfKernelsWithWeightsIn16Bits) {
  constexpr int kKernels = 40;
  const auto is_narrow = [](const te::Operand& input) { return is_half(input.type); };
  KnobCoverage coverage;
  for (int seed = GTEST_FLAG_GET(random_seed) * 10000, count = 0; count < kKernels; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const CompileJob job{.precision = random.among({te::Precision::Fp16, te::Precision::Bf16})};
    for (const Launch& launch : prepare(RandomGraph(seed).build(), job).pipeline.launches) {
      if (std::ranges::none_of(launch.kernel.inputs, is_narrow)) continue;
      ASSERT_NO_FATAL_FAILURE(check_kernel(launch.kernel, random, coverage));
      ++count;
    }
  }
}

TEST(RandomSchedules, OfAttention) {
  constexpr int kGraphs = 30;
  BiasedJudge judge;
  KnobCoverage coverage;
  for (int seed = GTEST_FLAG_GET(random_seed) * kGraphs, end = seed + kGraphs; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    for (const Launch& launch :
         prepare(random_attention(random), {.target = host_target(), .judge = &judge}).pipeline.launches)
      ASSERT_NO_FATAL_FAILURE(check_kernel(launch.kernel, random, coverage));
  }
  EXPECT_EQ(coverage.missed({&cpu::kAttention, 1}), KnobCoverage::Names());
}

}  // namespace
}  // namespace sureshot::test
