// Long sums of like values, in every sketch and with random schedules, against the interpreter's float64
// totals.

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/random_attention.h"

namespace sureshot::test {
namespace {

constexpr double kTolerance = 1e-5;
constexpr int kKinds = 8;

/// A graph of one long reduction, or of a few in one kernel. Its results are at least about 1 in size.
Graph long_sum(int kind, Random& random) {
  Builder builder;
  const auto input = [&](const Shape& shape) {
    return builder.input("x" + std::to_string(builder.graph().inputs.size()), DType::F32, shape);
  };
  const auto weights = [&](const Shape& shape) {
    return builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
  };
  const auto attention = [&](int64_t keys, int64_t depth) {
    const Tensor scores =
        ops::attention_scores(input({1, 1, 2, depth}), input({1, 1, keys, depth}), 1.0 / depth);
    return ops::attend(ops::softmax(scores, {3}), input({1, 1, keys, 3}));
  };
  const int64_t length = random.between(3000, 20000);
  const int64_t side = random.between(40, 90);
  const auto result = [&] {
    switch (kind) {
      case 0: return ops::reduce_sum(input({2, 4 * length}), {1});
      case 1: return ops::reduce_sum(input({length, 5}), {0});
      case 2: return ops::reduce_sum(input({side, 2, random.among<int64_t>({7, side, 600})}), {0, 2});
      case 3:
        return ops::sum_pool(ops::transpose(input({1, side, side, 9}), {0, 3, 1, 2}),
                             {{side}, {side - 1, 1, 1, 1}});
      case 4:
        return ops::matmul(input({3, length}), random.one_in(2) ? input({length, 4}) : weights({length, 4}));
      case 5:
        return ops::conv(input({1, 10 * side, 3, 3}), weights({3, 10 * side, 3, 3}), {}, {{3}, {3, 1, 1, 1}},
                         1);
      case 6: return attention(length / 2, 2);
      default: return attention(3, 600);
    }
  };
  builder.output("y", result());
  return std::move(builder).finish();
}

/// Calls `check` with each kernel of `rounds` graphs of each kind, and with operands for it.
void each_kernel(const Target& target, int rounds,
                 const std::function<void(const te::Kernel&, std::vector<Bytes>, Random&)>& check) {
  BiasedJudge judge;
  const int first = GTEST_FLAG_GET(random_seed) * rounds * kKinds;
  for (int seed = first; seed < first + rounds * kKinds; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const CompileJob job{.target = target, .judge = seed % kKinds >= 6 ? &judge : nullptr};
    for (const Launch& launch : prepare(long_sum(seed % kKinds, random), job).pipeline.launches) {
      const Texture texture = random.among({Texture::Flat, Texture::Flat, Texture::Offset, Texture::Sparse});
      std::vector<Bytes> inputs;
      for (const te::Operand& input : launch.kernel.inputs)
        inputs.push_back(random.elements(input.type, input.span(), texture));
      check(launch.kernel, std::move(inputs), random);
    }
  }
}

TEST(LongSums, DoNotDriftOnACpu) {
  const Target target = host_target();
  std::set<std::string> sketches;
  each_kernel(target, 4, [&](const te::Kernel& kernel, const std::vector<Bytes>& inputs, Random& random) {
    const std::vector<std::byte> expected = interpreted(kernel, inputs);
    const auto space = cpu::space_of(kernel, target);
    sketches.emplace(space->sketch());
    for (const Point& point : space->sample(4, random.engine)) {
      const Outcome outcome = run_guarded(kernel, space->lower(point), target, inputs, random);
      EXPECT_TRUE(outcome.stayed_inside);
      EXPECT_TRUE(are_close(DType::F32, outcome.result, expected, kTolerance))
          << to_string(space->schedule_at(point)) << " for\n"
          << to_string(kernel);
    }
  });
  EXPECT_EQ(sketches, (std::set<std::string>{"attention", "contraction", "row", "window"}));
}

TEST(LongSums, DoNotDriftInTheEmulator) {
  const Target target = find_target("cuda:sm_80");
  std::vector<EmulatedLaunch> launches;
  std::vector<std::string> labels;
  std::set<std::string> sketches;
  each_kernel(target, 4, [&](const te::Kernel& kernel, std::vector<Bytes> inputs, Random& random) {
    const auto space = cuda::space_of(kernel, *target.gpu);
    const Point point = space->sample(1, random.engine).at(0);
    sketches.emplace(space->sketch());
    launches.push_back({kernel, space->lower(point), std::move(inputs)});
    labels.push_back(to_string(space->schedule_at(point)) + " for\n" + to_string(kernel));
  });
  const auto results = run_emulated(launches, *target.gpu);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_TRUE(
        are_close(DType::F32, results[i], interpreted(launches[i].kernel, launches[i].inputs), kTolerance))
        << labels[i];
  }
  EXPECT_EQ(sketches,
            (std::set<std::string>{"cuda_attention", "cuda_contraction", "cuda_row", "cuda_window"}));
}

// The factors are exact in tf32 and in half, so only the sum rounds. The emulator adds one product at a time,
// which in a block of 8,192 is off by up to 1.3e-4.
TEST(LongSums, OnTensorCoresGoInBlocksToo) {
  const Target target = find_target("cuda:sm_80");
  constexpr int64_t kDepth = 70001;
  Builder builder;
  builder.output("y", ops::matmul(builder.input("a", DType::F32, {2, kDepth}),
                                  builder.input("b", DType::F32, {kDepth, 3})));
  const Graph graph = std::move(builder).finish();

  std::vector<EmulatedLaunch> launches;
  for (const te::Precision precision : {te::Precision::Tf32, te::Precision::Fp16}) {
    const te::Kernel kernel = prepare(graph, {target, precision}).pipeline.launches.at(0).kernel;
    std::vector<Bytes> inputs;
    for (const te::Operand& input : kernel.inputs) {
      const std::vector<float> elements(input.span(), 719.0F / 1024);
      inputs.emplace_back(
          std::vector(std::as_bytes(std::span(elements)).begin(), std::as_bytes(std::span(elements)).end()));
    }
    const auto space = cuda::space_of(kernel, *target.gpu);
    for (const int64_t buffers : {0, 1}) {
      const Schedule schedule{"cuda_tensor", space->version(), {{"double_buffer", buffers}}};
      launches.push_back({kernel, space->lower(space->point_at(schedule)), inputs});
    }
  }
  const auto results = run_emulated(launches, *target.gpu);
  for (size_t i = 0; i < results.size(); ++i)
    EXPECT_TRUE(
        are_close(DType::F32, results[i], interpreted(launches[i].kernel, launches[i].inputs), 1.3e-4));
}

}  // namespace
}  // namespace sureshot::test
