#include <gtest/gtest.h>

#include "codegen/cuda/nvrtc.h"
#include "driver/compile.h"
#include "schedule/cuda/sketches.h"
#include "support/parallel.h"
#include "tests/common/coarse_elements.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/knob_coverage.h"
#include "tests/common/random_attention.h"

namespace sureshot::test {
namespace {

const Target kTarget = find_target("cuda:sm_80");
/// Those that a kernel's first space has. random_product_test.cpp tries the others.
constexpr std::array kSketches{cuda::kContraction, cuda::kTensor, cuda::kWindow,
                               cuda::kRow,         cuda::kMap,    cuda::kAttention};

struct Draws {
  std::vector<EmulatedLaunch> launches;
  std::vector<std::string> labels;
  KnobCoverage coverage;
};

/// A random schedule for each kernel of random graphs, until every sketch has `quota` of them.
// --gtest_random_seed=N draws others.
Draws draw(size_t quota) {
  Draws draws;
  BiasedJudge judge;
  std::map<std::string_view, size_t> counts;
  for (int seed = GTEST_FLAG_GET(random_seed) * 10000; draws.launches.size() < quota * kSketches.size();
       ++seed) {
    Random random(seed);
    const auto precision = random.among({te::Precision::Fp32, te::Precision::Fp32, te::Precision::Tf32,
                                         te::Precision::Fp16, te::Precision::Bf16});
    const bool attends = counts[cuda::kAttention.name] < quota;
    const Prepared prepared = attends
                                  ? prepare(random_attention(random), {.target = kTarget, .judge = &judge})
                                  : prepare(RandomGraph(seed).build(), {kTarget, precision});
    for (const Launch& launch : prepared.pipeline.launches) {
      if (attends && !te::match_attention(launch.kernel)) continue;
      const auto space = cuda::space_of(launch.kernel, *kTarget.gpu);
      if (counts[space->sketch()]++ >= quota) continue;
      const Point point = space->sample(1, random.engine).at(0);
      EXPECT_TRUE(space->point_of({std::string(space->sketch()), space->version()}))
          << to_string(launch.kernel);
      EXPECT_GT(space->analyze(point).estimate_us, 0);

      EmulatedLaunch& drawn = draws.launches.emplace_back(EmulatedLaunch{launch.kernel, space->lower(point)});
      for (const te::Operand& input : launch.kernel.inputs)
        drawn.inputs.push_back(coarse_elements(random, input));
      draws.labels.push_back(fmt::format("seed {}: {} for\n{}", seed, to_string(space->schedule_at(point)),
                                         to_string(launch.kernel)));
      draws.coverage.note(*space, point);
    }
  }
  return draws;
}

double tolerance_of(const te::Kernel& kernel) {
  if (kernel.precision != te::Precision::Fp32) {
    const te::Contraction form = te::match_contraction(kernel).value();
    if (te::without_cast(form.left).op() != te::Op::Load || te::without_cast(form.right).op() != te::Op::Load)
      return 1e-2;
  }
  return kernel.output.type == DType::F16 ? 1e-3 : 1e-4;
}

TEST(RandomCudaSchedules, MatchTheInterpreterInTheEmulator) {
  Draws draws = draw(40);
  const auto results = run_emulated(draws.launches, *kTarget.gpu);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [kernel, lowered, inputs, symbols] = draws.launches[i];
    EXPECT_TRUE(are_close(kernel.output.type, results[i], interpreted(kernel, inputs), tolerance_of(kernel)))
        << draws.labels[i];
  }
  EXPECT_EQ(draws.coverage.missed(kSketches),
            (KnobCoverage::Names{"cuda_map.slices",
                                 "cuda_tensor.skew"}));  // it has no taps, and it transposes nothing
}

TEST(RandomCudaSchedules, CompileWithNvrtc) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  const Draws draws = draw(12);
  parallel_for(draws.launches.size(), [&](size_t i) {
    const loop::Function& function = draws.launches[i].lowered.function;
    const auto binary = codegen::cuda::compile(codegen::cuda::source_of(function, "kernel"), 80,
                                               codegen::cuda::needs_headers(function));
    EXPECT_GT(binary.registers, 0) << draws.labels[i];
  });
}

}  // namespace
}  // namespace sureshot::test
