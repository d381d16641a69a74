// Products in narrow types as machine code, with random choices of algorithm and random schedules. They are
// laid out for each CPU's dot instructions, and run on this one: by the instruction, or in its portable form.

#include <gtest/gtest.h>

#include "graph/evaluate.h"
#include "loop/dots.h"
#include "schedule/cpu/sketches.h"
#include "tests/common/compare.h"
#include "tests/common/knob_coverage.h"
#include "tests/common/poisoned_run.h"
#include "tests/common/random_chains.h"
#include "tests/common/random_convolution.h"
#include "tests/common/random_quantized.h"

namespace sureshot::test {
namespace {

/// Prefers any way of computing a layer to any other by chance, but for Winograd's algorithm.
class FickleJudge : public Picker {
 public:
  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override {
    if (space.sketch() == "transform") return {{{}, INFINITY}};
    const uint64_t chance = kernel.program.stages.front().body.fingerprint().low % 100;
    return {{{}, space.sketch() == "contraction" ? 1.0 + static_cast<double>(chance) : 0}};
  }
  std::string description() const override { return "whim"; }
};

class TypedProducts : public testing::Test {
 protected:
  /// --gtest_random_seed=N draws other graphs.
  static void for_each_seed(int count, const std::function<void(Random&)>& test) {
    for (int seed = GTEST_FLAG_GET(random_seed) * count, end = seed + count; seed < end; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Random random(seed);
      ASSERT_NO_FATAL_FAILURE(test(random));
    }
  }

  CompileJob job_like(const std::string& name, Random& random,
                      te::Precision precision = te::Precision::Fp32) {
    Target target = host_target();
    target.vector_bytes = random.among<int64_t>({16, 32, 64, target.vector_bytes});
    Target imitated = target;
    imitated.features = find_target(name).features;
    if (!name.starts_with(
            "x86-64-v4"))  // or this CPU's instruction would decide the bytes' type and the sums
      std::erase_if(target.features, [](const std::string& feature) { return feature.ends_with("vnni"); });
    return {.target = target, .precision = precision, .judge = &judge_, .better_targets = {imitated}};
  }

  CompileJob any_job(Random& random, te::Precision precision = te::Precision::Fp32) {
    return job_like(random.among({"x86-64-v3", "x86-64-v4-vnni", "aarch64", "aarch64-dot", "aarch64-i8mm"}),
                    random, precision);
  }

  /// The only output. On the way, each kernel must stay inside its buffers.
  Bytes run(const Graph& graph, const CompileJob& job, const std::vector<Bytes>& inputs, Random& random) {
    const Prepared prepared = random.one_in(4) ? prepare_in_strips(graph, random, job) : prepare(graph, job);
    Target target = job.target;
    target.imitates = job.better_targets.back().features;
    for (const Launch& launch : prepared.pipeline.launches) {
      const auto space = space_of(launch.kernel, target);
      if (space->sketch() != "contraction") continue;
      std::vector<Bytes> operands;
      for (const te::Operand& input : launch.kernel.inputs)
        operands.push_back(random.elements(input.type, input.span()));
      const Point point = space->sample(1, random.engine).at(0);
      coverage_.note(*space, point);
      const Lowered lowered = space->lower(point);
      EXPECT_TRUE(run_guarded(launch.kernel, lowered, target, operands, random).stayed_inside)
          << to_string(lowered.function);
      for (const DotInstruction& dot : loop::dots_in(lowered.function, job.better_targets.back()))
        planned_.insert(dot.name);
    }
    kernels_ = to_string(prepared.pipeline);
    return run_poisoned(prepared, inputs, random, job).front();
  }

  /// The relative L2 error of a float graph's result. The graph is drawn here, after the job, since compilers
  /// differ in the order in which they evaluate arguments.
  double error_of(Graph (*draw)(Random&), const CompileJob& job, Random& random) {
    const Graph graph = draw(random);
    const std::vector<Bytes> inputs{
        random.elements(DType::F32, element_count(graph[graph.inputs[0].value].shape).value())};
    const Bytes expected = evaluate(graph, inputs).front();
    return relative_error(run(graph, job, inputs, random).span(), expected.span());
  }

  using Names = std::set<std::string_view>;

  FickleJudge judge_;
  KnobCoverage coverage_;
  Names planned_;        // the instructions that the imitated CPUs would have run
  std::string kernels_;  // of the last run
};

TEST_F(TypedProducts, OfQuantizedNetworksAreExact) {
  for_each_seed(120, [&](Random& random) {
    const Graph graph = RandomQuantized(random).build();
    const std::vector<Bytes> inputs{
        random_bytes(random, element_count(graph[graph.inputs[0].value].shape).value())};
    const Bytes got = run(graph, any_job(random), inputs, random);
    ASSERT_TRUE(
        are_close(graph[graph.outputs[0].value].type, got.span(), evaluate(graph, inputs)[0].span(), 0))
        << to_string(graph) << kernels_;
  });
  EXPECT_EQ(planned_, (Names{"sdot", "usdot", "vpdpbusd", "vpdpwssd", "vpmaddwd"}));
}

TEST_F(TypedProducts, OfBlockWeightsKeepFloat32UnlessBytesAreAllowed) {
  for_each_seed(60, [&](Random& random) {
    ASSERT_LT(error_of(random_block_product, any_job(random), random), 2e-6) << kernels_;
  });
  EXPECT_EQ(planned_, Names());
  EXPECT_FALSE(coverage_.missed(cpu::kSketches).contains("contraction.decode"));
}

TEST_F(TypedProducts, OfBlockWeightsInBytes) {
  for_each_seed(80, [&](Random& random) {
    ASSERT_LT(error_of(random_block_product, any_job(random, te::Precision::Int8), random), 2e-2) << kernels_;
  });
  EXPECT_TRUE(std::ranges::includes(planned_, Names{"sdot", "vpdpbusd"}));
  EXPECT_EQ(planned_.contains("vpmaddubsw"), std::ranges::count(host_target().features, "ssse3") > 0);
  EXPECT_FALSE(coverage_.missed(cpu::kSketches).contains("contraction.short_sums"));
  EXPECT_FALSE(coverage_.missed(cpu::kSketches).contains("contraction.streams"));
}

TEST_F(TypedProducts, OfFloatsInBytes) {
  for_each_seed(24, [&](Random& random) {
    ASSERT_LT(error_of(random_convolution, any_job(random, te::Precision::Int8), random), 2e-2) << kernels_;
  });
  EXPECT_TRUE(std::ranges::includes(planned_, Names{"sdot", "vpdpbusd", "vpmaddwd"}));
}

TEST_F(TypedProducts, InBfloat16) {
  for_each_seed(24, [&](Random& random) {
    const CompileJob job =
        job_like(random.among({"x86-64-v4-bf16", "aarch64-bf16"}), random, te::Precision::Bf16);
    ASSERT_LT(error_of(random_convolution, job, random), 5e-3) << kernels_;
  });
  EXPECT_EQ(planned_, (Names{"bfdot", "vdpbf16ps"}));
}

}  // namespace
}  // namespace sureshot::test
