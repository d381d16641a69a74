// The sketches that use a GPU's dot instructions, with random schedules for each type, in the emulator.

#include <gtest/gtest.h>

#include "codegen/cuda/nvrtc.h"
#include "loop/dots.h"
#include "schedule/cuda/sketches.h"
#include "support/parallel.h"
#include "te/forms.h"
#include "te/narrow.h"
#include "tests/common/coarse_elements.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/knob_coverage.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_convolution.h"
#include "tests/common/random_quantized.h"
#include "tests/emulator/fails.h"

namespace sureshot::test {
namespace {

using enum te::Precision;
using Names = std::set<std::string>;

/// Has attention merged, and products made of bytes wherever they can be.
class EagerJudge : public Picker {
 public:
  std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) override {
    const auto form = te::match_contraction(kernel);
    if (!form) return {{{}, 0}};
    const auto is_byte = [](const te::Expr& x) { return te::fits(x, DType::I8) || te::fits(x, DType::U8); };
    return {{{},
             is_byte(form->left) && is_byte(form->right) && space.sketch() != cuda::kContraction.name ? 1.0
                                                                                                      : 9.0}};
  }
  std::string description() const override { return "eagerness"; }
};

/// Two layers, so that halves are read as well as written. Sizes are whole chunks or not, and a factor may
/// lie either way round.
Graph random_layers(Random& random) {
  Builder builder;
  const auto side = [&] { return random.among<int64_t>({8, 24, 64, 72, 160, 13, 50}); };
  const auto weights = [&](const Shape& shape) {
    return builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
  };
  if (random.one_in(3)) {
    const std::vector<ops::Window> windows(
        2, {.size = 3, .stride = random.between(1, 2), .pad_before = 1, .pad_after = 1});
    const int64_t channels = random.among({8, 16, 24});
    const Tensor x = builder.input("x", DType::F32, {random.between(1, 2), 3, 13, 9});
    const Tensor hidden = ops::relu(ops::conv(x, weights({channels, 3, 3, 3}), std::nullopt, windows, 1));
    builder.output("y", ops::conv(hidden, weights({side(), channels, 3, 3}), std::nullopt, windows, 1));
    return std::move(builder).finish();
  }
  const Tensor x =
      builder.input("x", DType::F32, {random.between(1, 2), random.among({1, 2, 3, 16, 40, 88}), side()});
  const Tensor hidden = ops::relu(ops::matmul(x, weights({x.dim(2), side()})));
  const Tensor flipped = ops::transpose_matrices(hidden);
  builder.output("y", random.one_in(2)   ? ops::matmul(hidden, weights({hidden.dim(2), side()}))
                      : random.one_in(2) ? ops::matmul(flipped, hidden)
                                         : ops::matmul(hidden, flipped));
  return std::move(builder).finish();
}

/// Between projections, with heads of the sizes that models have.
Graph random_heads(Random& random) {
  Builder builder;
  const int64_t heads = random.between(1, 2);
  // The interpreter takes the square of their product.
  const auto [length, depth] = random.among<std::pair<int64_t, int64_t>>(
      {{150, 16}, {100, 24}, {48, 40}, {36, 64}, {20, 96}, {9, 136}});
  const int64_t width = heads * depth;
  const Tensor x = builder.input("x", DType::F32, {1, length, 8});
  const auto project = [&] {
    const Tensor weights = builder.constant(DType::F32, {8, width}, random.elements(DType::F32, 8 * width));
    return ops::split_heads(ops::matmul(x, weights), heads);
  };
  const Tensor queries = project();
  const auto across = [&] {  // with the keys innermost
    return ops::transpose_matrices(builder.input("keys", DType::F32, {1, heads, width / heads, x.dim(1)}));
  };
  const Tensor scores = ops::attention_scores(queries, random.one_in(2) ? across() : project(), std::nullopt);
  const auto reach = random.among<ops::Reach>({{}, {.after = 0}, {.after = 0}, {20, 0}, {.before = 3}});
  const int64_t start = random.among({0, 0, -30, 17});
  const Tensor weights =
      ops::attention_weights(ops::mask_distant(scores, [&](const te::Expr&) { return start; }, reach));
  builder.output("y", ops::merge_heads(ops::attend(weights, project())));
  return std::move(builder).finish();
}

/// A factor that is computed rounds, and so do attention's weights.
double tolerance_of(const te::Kernel& kernel) {
  const auto form = te::match_contraction(kernel);
  const auto is_loaded = [](const te::Expr& x) { return te::without_cast(x).op() == te::Op::Load; };
  if (kernel.precision != Fp32 && !(form && is_loaded(form->left) && is_loaded(form->right)))
    return kernel.precision == Bf16 ? 8e-2 : 1e-2;
  return kernel.output.type == DType::F16 ? 1e-3 : 1e-4;
}

class RandomProducts : public testing::TestWithParam<const char*> {
 protected:
  /// Takes a random schedule of a sketch for so many kernels of such graphs. --gtest_random_seed=N draws
  /// others.
  void draw(size_t count, const Sketch& sketch, std::initializer_list<te::Precision> precisions,
            const std::function<Graph(Random&)>& make) {
    const size_t end = launches_.size() + count;
    for (int seed = GTEST_FLAG_GET(random_seed) * 10000; launches_.size() < end; ++seed) {
      Random random(seed);
      const CompileJob job{.target = target_,
                           .precision = random.among(precisions),
                           .repertoire = {.untimed = true},
                           .judge = &judge_};
      for (const Launch& launch : prepare(make(random), job).pipeline.launches) {
        const auto space = space_of(launch.kernel, target_, sketch.name);
        if (space->sketch() == sketch.name && launches_.size() < end) take(launch.kernel, *space, random);
      }
    }
  }

  void take(const te::Kernel& kernel, const Space& space, Random& random) {
    const Point point = space.sample(1, random.engine).at(0);
    EXPECT_TRUE(space.point_of({std::string(space.sketch()), space.version()})) << to_string(kernel);
    EXPECT_GT(space.analyze(point).estimate_us, 0);
    coverage_.note(space, point);
    labels_.push_back(to_string(space.schedule_at(point)) + " for\n" + to_string(kernel));

    EmulatedLaunch& launch = launches_.emplace_back(EmulatedLaunch{kernel, space.lower(point)});
    for (const te::Operand& input : kernel.inputs) {
      const bool is_byte = input.type == DType::I8 || input.type == DType::U8;
      launch.inputs.push_back(is_byte ? random_bytes(random, input.span()) : coarse_elements(random, input));
    }
    loop::visit_calls(launch.lowered.function.body, [&](const loop::Call& call) {
      if (call.dot != nullptr) used_.insert(fmt::format("{} {}", call.dot->name, name_of(call.dot->first)));
      if (call.intrinsic == loop::Intrinsic::StartCopy) used_.insert("copies");
      if (call.intrinsic == loop::Intrinsic::LoadTransposed) used_.insert("transposes");
    });
  }

  /// Also has NVRTC compile every fourth, if it is here.
  void check() {
    const int64_t conflicts = sureshot_emulated_bank_conflicts();
    const auto results = run_emulated(launches_, *target_.gpu);
    EXPECT_EQ(sureshot_emulated_bank_conflicts(), conflicts);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [kernel, lowered, inputs, symbols] = launches_[i];
      EXPECT_TRUE(
          are_close(kernel.output.type, results[i], interpreted(kernel, inputs), tolerance_of(kernel)))
          << labels_[i];
    }
    parallel_for(codegen::cuda::has_nvrtc() ? launches_.size() / 4 : 0, [&](size_t i) {
      const loop::Function& function = launches_[4 * i].lowered.function;
      const auto binary =
          codegen::cuda::compile(codegen::cuda::source_of(function, "kernel"), target_.gpu->capability,
                                 codegen::cuda::needs_headers(function));
      EXPECT_GT(binary.registers, 0) << labels_[4 * i];
    });
  }

  bool is_turing() const { return target_.gpu->capability < 80; }
  /// An older GPU has fewer instructions to try.
  size_t about(size_t count) const { return is_turing() ? count / 2 : count; }
  Names unmoved_knobs(const Sketch& sketch) const { return coverage_.missed({&sketch, 1}); }

  Target target_ = find_target(GetParam());
  EagerJudge judge_;
  std::vector<EmulatedLaunch> launches_;
  std::vector<std::string> labels_;
  KnobCoverage coverage_;
  Names used_;
};

INSTANTIATE_TEST_SUITE_P(OnGpus, RandomProducts, testing::Values("cuda:sm_75", "cuda:sm_80"));

TEST_P(RandomProducts, OfFloatsOnTensorCores) {
  draw(about(36), cuda::kMma, {Tf32, Fp16, Fp16, Bf16}, random_layers);
  draw(about(6), cuda::kMma, {Tf32, Fp16, Bf16}, random_convolution);
  draw(about(6), cuda::kMma, {Tf32, Fp16, Bf16}, random_block_product);
  check();
  EXPECT_EQ(unmoved_knobs(cuda::kMma), is_turing() ? Names{"cuda_mma.stages"} : Names());
  EXPECT_EQ(used_, is_turing() ? (Names{"mma.sync float16", "transposes"})
                               : (Names{"mma.sync float16", "mma.sync bfloat16", "mma.sync float32", "copies",
                                        "transposes"}));
}

TEST_P(RandomProducts, OfBytesOnTensorCores) {
  draw(about(20), cuda::kMma, {Fp32}, [](Random& random) { return RandomQuantized(random).build(); });
  draw(about(8), cuda::kMma, {Int8}, random_layers);
  draw(about(12), cuda::kMma, {Int8}, random_block_product);
  check();
  EXPECT_TRUE(std::ranges::includes(used_, Names{"mma.sync int8", "mma.sync uint8"}));
  EXPECT_TRUE(std::ranges::any_of(launches_, [](const EmulatedLaunch& launch) {
    return te::match_contraction(launch.kernel).value().block_axes > 0;
  }));
}

TEST_P(RandomProducts, OfAttentionOnTensorCores) {
  draw(about(16), cuda::kMmaAttention, {Tf32, Fp16}, random_attention);
  draw(about(14), cuda::kMmaAttention, {Tf32, Fp16, Fp16}, random_heads);
  check();
  EXPECT_EQ(unmoved_knobs(cuda::kMmaAttention), is_turing() ? Names{"cuda_mma_attention.stages"} : Names());
  EXPECT_TRUE(used_.contains("transposes"));
}

using FewRows = RandomProducts;
INSTANTIATE_TEST_SUITE_P(OnGpus, FewRows, testing::Values("cuda:sm_80"));

TEST_P(FewRows, OfEachType) {
  draw(16, cuda::kMatvec, {Fp32, Fp16, Bf16, Int8}, random_layers);
  draw(24, cuda::kMatvec, {Fp32, Fp16, Int8, Int8}, random_block_product);
  draw(10, cuda::kMatvec, {Fp32}, [](Random& random) { return RandomQuantized(random).build(); });
  check();
  EXPECT_EQ(unmoved_knobs(cuda::kMatvec), Names());
  EXPECT_EQ(used_, (Names{"dp4a int8", "dp4a uint8"}));
}

/// Applies `edit` to each of a function's waits for copies.
void edit_waits(loop::Block& block, const std::function<void(loop::Statement&)>& edit) {
  for (loop::Statement& statement : block) {
    if (auto* loop = std::get_if<loop::For>(&statement)) edit_waits(loop->body, edit);
    const auto* call = std::get_if<loop::Call>(&statement);
    if (call != nullptr && call->intrinsic == loop::Intrinsic::AwaitGroups) edit(statement);
  }
}

TEST(StagedCopies, AreCaughtIfTheirWaitIsMissingOrTooShort) {
  const Target target = find_target("cuda:sm_80");
  Builder builder;
  builder.output(
      "y", ops::matmul(builder.input("a", DType::F32, {16, 64}), builder.input("b", DType::F32, {64, 8})));
  const te::Kernel kernel =
      prepare(std::move(builder).finish(), {target, Tf32}).pipeline.launches.at(0).kernel;
  const auto space = space_of(kernel, target, cuda::kMma.name);
  Random random(0);
  const auto run_with = [&](const std::function<void(loop::Statement&)>& edit) {
    EmulatedLaunch launch{kernel,
                          space->lower(space->point_at({"cuda_mma", space->version(), {{"stages", 3}}}))};
    for (const te::Operand& input : kernel.inputs) launch.inputs.push_back(coarse_elements(random, input));
    edit_waits(launch.lowered.function.body, edit);
    return are_close(DType::F32, run_emulated({&launch, 1}, *target.gpu).front(),
                     interpreted(kernel, launch.inputs), 0);
  };

  EXPECT_TRUE(run_with([](loop::Statement&) {}));
  EXPECT_THAT([&] { run_with([](loop::Statement& wait) { wait = loop::Fence{}; }); }, Fails("missing wait"));
  EXPECT_THAT([&] { run_with([](loop::Statement& wait) { std::get<loop::Call>(wait).args = {2}; }); },
              Fails("missing wait"));
}

}  // namespace
}  // namespace sureshot::test
