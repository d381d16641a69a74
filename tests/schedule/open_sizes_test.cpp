// Kernels over sizes with no top, with random schedules, at sizes far from those that they are picked for.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "support/limits.h"
#include "te/symbols.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/random_attention.h"

namespace sureshot::test {
namespace {

constexpr double kTolerance = 2e-5;
constexpr int64_t kMostScratchBytes = 1 << 20;

enum class Kind : uint8_t {
  Product,
  ByteProduct,
  ProductOverImage,
  Softmax,
  Sums,
  Attention,
  AttentionOverChannels,
  Depthwise,
  Pool,
  Convolution,
};
constexpr int kKinds = static_cast<int>(Kind::Convolution) + 1;

/// A layer over three open sizes: one that a run may make long or 0, and two that stay short.
class OpenLayer {
 public:
  OpenLayer(Kind kind, Random& random) : kind_(kind), random_(random) {
    for (const char* name : {"length", "height", "width"}) {
      symbols_.push_back({.name = name,
                          .range = {symbols_.empty() ? 0 : 1, limits::kSize},
                          .usual = random.among<int64_t>({1, 7, 32, 200})});
    }
    builder_.set_symbols(symbols_);
  }

  Graph build() && {
    builder_.output("y", result(dim_of(symbols_, 0), dim_of(symbols_, 1), dim_of(symbols_, 2)));
    return std::move(builder_).finish();
  }

 private:
  Tensor input(const Shape& shape, DType type = DType::F32) {
    return builder_.input("x" + std::to_string(builder_.graph().inputs.size()), type, shape);
  }

  Tensor weights(const Shape& shape) {
    return builder_.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  Tensor image(const Dim& height, const Dim& width, int64_t channels) {
    return ops::transpose(input({2, height, width, channels}), {0, 3, 1, 2});
  }

  ops::Window window() {
    const int64_t dilation = random_.among({1, 1, 2});
    const int64_t reach = random_.among({1, 2});
    return {2 * reach + 1, random_.among({1, 1, 2, 3}), dilation, reach * dilation, reach * dilation};
  }

  Tensor sliding(const Dim& height, const Dim& width) {
    const int64_t channels = random_.among({3, 16, 16, 75});
    const Tensor x = image(height, width, channels);
    const std::vector windows{window(), window()};
    const Dim rows = windows[0].size;
    const Dim columns = windows[1].size;
    if (kind_ == Kind::Pool) return ops::max_pool(x, windows);
    if (kind_ == Kind::Depthwise)
      return ops::conv(x, weights({channels, 1, rows, columns}), {}, windows, channels);
    return ops::conv(image(height, width, 3), weights({10, 3, rows, columns}), {}, windows, 1);
  }

  Tensor result(const Dim& length, const Dim& height, const Dim& width) {
    const auto bytes = [&](const Shape& shape, DType type) {
      return ops::cast(input(shape, type), DType::I32);
    };
    switch (kind_) {
      case Kind::Product: {
        const Tensor left = input({height, length});
        return ops::matmul(
            random_.one_in(2) ? left : ops::tanh(left),
            random_.one_in(2) ? input({length, width}) : ops::transpose(input({9, length}), {1, 0}));
      }
      case Kind::ByteProduct:
        return ops::matmul(bytes({height, length}, DType::U8), bytes({length, 19}, DType::I8));
      case Kind::ProductOverImage: {
        // The factors' pixels lie in different orders, so the depth keeps two axes.
        const Tensor right = ops::transpose(input({length, width, 5}), {1, 0, 2});
        return ops::matmul(input({3, width * length}), ops::reshape(right, {width * length, 5}));
      }
      case Kind::Softmax: return ops::softmax(input({3, 2 * length + 1}), {1});
      case Kind::Sums:
        return ops::reduce_sum(input({length, 2, width}), random_.one_in(2) ? ops::Axes{0} : ops::Axes{0, 2});
      case Kind::Attention: {
        const Tensor scores =
            ops::attention_scores(input({1, 1, height, 2}), input({1, 1, length + 1, 2}), 0.5);
        return ops::attend(ops::softmax(scores, {3}), input({1, 1, length + 1, 3}));
      }
      case Kind::AttentionOverChannels: {
        // As detectors write it: the heads and the values' columns end up as one axis of channels.
        const Tensor scores = ops::matmul(input({2, width, 4}), input({2, 4, width}));
        const Tensor mixed =
            ops::matmul(input({2, 6, width}), ops::transpose(ops::softmax(scores, {2}), {0, 2, 1}));
        return ops::add(ops::reshape(mixed, {12, width}), input({12, width}));
      }
      default: return ops::transpose(sliding(height, width), {0, 2, 3, 1});
    }
  }

  Kind kind_;
  Random& random_;
  Builder builder_;
  std::vector<Symbol> symbols_;
};

/// A kernel at some sizes, with its operands.
struct Trial {
  Trial(const te::Kernel& open, int64_t length, Random& random)
      : symbols{length, random.between(1, length > 1000 ? 2 : 7),
                length > 1000 ? random.between(1, 3) : random.among<int64_t>({1, 2, 3, 5, 8, 13, 27})},
        kernel(te::fixed_at(open, symbols)) {
    // Noise hides drift, and in a long sum it cancels down to the size of its rounding.
    const Texture texture = length > 100 ? Texture::Offset : Texture::Noise;
    for (const te::Operand& input : kernel.inputs)
      inputs.push_back(
          random.elements(input.type, input.span(), is_float(input.type) ? texture : Texture::Noise));
  }

  std::vector<int64_t> symbols;
  te::Kernel kernel;
  std::vector<Bytes> inputs;
};

void each_kernel(const Target& target, int rounds,
                 const std::function<void(const te::Kernel&, Random&)>& check) {
  BiasedJudge judge;
  const int first = GTEST_FLAG_GET(random_seed) * rounds * kKinds;
  for (int seed = first; seed < first + rounds * kKinds; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const auto kind = static_cast<Kind>(seed % kKinds);
    const bool attends = kind == Kind::Attention || kind == Kind::AttentionOverChannels;
    const CompileJob job{.target = target, .judge = attends ? &judge : nullptr};
    const std::vector<Launch> launches = prepare(OpenLayer(kind, random).build(), job).pipeline.launches;
    check(launches.at(random.between(0, std::ssize(launches) - 1)).kernel, random);
  }
}

TEST(OpenSizes, OnACpu) {
  const Target target = host_target();
  std::set<std::string> sketches;
  each_kernel(target, 4, [&](const te::Kernel& kernel, Random& random) {
    const auto space = cpu::space_of(kernel, target);
    sketches.emplace(space->sketch());
    const Point point = space->sample(1, random.engine).at(0);
    const Lowered lowered = space->lower(point);
    SCOPED_TRACE(to_string(space->schedule_at(point)) + " for\n" + to_string(kernel));
    EXPECT_LE(lowered.function.scratch_bytes, kMostScratchBytes);
    EXPECT_LT(space->analyze(point).estimate_us, 1e7);
    for (const int64_t length :
         {int64_t{0}, random.between(1, 20), random.between(250, 600), random.between(4100, 4500)}) {
      const Trial trial(kernel, length, random);
      SCOPED_TRACE(fmt::format("at {}", fmt::join(trial.symbols, ", ")));
      const Outcome outcome = run_guarded(trial.kernel, lowered, target, trial.inputs, random, trial.symbols);
      ASSERT_TRUE(outcome.stayed_inside);
      ASSERT_TRUE(
          are_close(kernel.output.type, outcome.result, interpreted(trial.kernel, trial.inputs), kTolerance));
    }
  });
  EXPECT_TRUE(
      std::ranges::includes(sketches, std::set<std::string>{"attention", "contraction", "row", "window"}));
}

TEST(OpenSizes, InTheEmulator) {
  const Target target = find_target("cuda:sm_80");
  std::vector<EmulatedLaunch> launches;
  std::vector<std::string> labels;
  each_kernel(target, 1, [&](const te::Kernel& kernel, Random& random) {
    const auto spaces = cuda::spaces_of(kernel, *target.gpu);
    const Space& space = *spaces[random.between(0, std::ssize(spaces) - 1)];
    const Point point = space.sample(1, random.engine).at(0);
    Trial trial(kernel, random.one_in(2) ? random.between(1, 20) : random.between(1100, 2000), random);
    labels.push_back(fmt::format("{} at {} for\n{}", to_string(space.schedule_at(point)),
                                 fmt::join(trial.symbols, ", "), to_string(kernel)));
    launches.push_back({trial.kernel, space.lower(point), std::move(trial.inputs), trial.symbols});
  });
  const auto results = run_emulated(launches, *target.gpu);
  for (size_t i = 0; i < results.size(); ++i) {
    const te::Kernel& kernel = launches[i].kernel;
    EXPECT_TRUE(
        are_close(kernel.output.type, results[i], interpreted(kernel, launches[i].inputs), kTolerance))
        << labels[i];
  }
}

TEST(OpenSizes, AttentionScoresOnceForAllTheColumnsOfAHead) {
  Random random(0);
  BiasedJudge judge;
  const Graph graph = OpenLayer(Kind::AttentionOverChannels, random).build();
  const Pipeline pipeline = prepare(graph, {.target = host_target(), .judge = &judge}).pipeline;
  const te::Attention form = te::match_attention(pipeline.launches.at(0).kernel).value();
  EXPECT_EQ(form.extents[form.column], 6);
}

}  // namespace
}  // namespace sureshot::test
