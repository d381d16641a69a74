// Random schedules of the sketches for few queries, against the interpreter, on both back ends.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "ops/map.h"
#include "pipeline/select.h"
#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "schedule/decoding.h"
#include "support/limits.h"
#include "te/symbols.h"
#include "tests/common/compare.h"
#include "tests/common/emulated_run.h"
#include "tests/common/knob_coverage.h"
#include "tests/common/random_attention.h"

namespace sureshot::test {
namespace {

constexpr double kTolerance = 1e-5;

enum class Softmax : uint8_t { Plain, ZeroesMaskedRows, WithSinks };

/// One layer's attention over a cache. Its symbols are the batch, the queries and the keys.
struct Step {
  static Step random(Random& random) {
    const int64_t depth = random.among({3, 8, 20, 64, 80});
    Step step{.heads = random.between(1, 3),
              .group = random.among({1, 2, 3, 4, 7}),
              .depth = depth,
              .columns = random.one_in(4) ? random.among({2, 13, 72}) : depth,
              .type = random.among({DType::F32, DType::F32, DType::F16, DType::BF16}),
              .keys_outermost = !random.one_in(3),
              .heads_outermost = random.one_in(3),
              .has_bias = random.one_in(2),
              .has_softcap = random.one_in(4),
              .softmax = random.among({Softmax::Plain, Softmax::ZeroesMaskedRows, Softmax::WithSinks})};
    if (!random.one_in(3)) step.reach.after = 0;
    if (random.one_in(3)) step.reach.before = random.among({0, 5, 70});
    if (random.one_in(3)) step.fixed = {random.between(1, 2), random.between(1, 3), random.between(64, 200)};
    return step;
  }

  te::Kernel kernel(const Target& target) const {
    BiasedJudge judge;
    const std::vector<Launch> launches =
        prepare(graph(), {.target = target, .judge = &judge}).pipeline.launches;
    const auto attends = [](const Launch& launch) { return te::match_attention(launch.kernel).has_value(); };
    return launches.at(std::ranges::find_if(launches, attends) - launches.begin()).kernel;
  }

  Graph graph() const {
    Builder builder;
    const std::vector<Symbol> symbols{{.name = "batch", .range = {1, limits::kSize}, .usual = 1},
                                      {.name = "queries", .range = {1, limits::kSize}, .usual = 1},
                                      {.name = "keys", .range = {0, limits::kSize}, .usual = 32}};
    if (fixed.empty()) builder.set_symbols(symbols);
    const auto size = [&](int i) { return fixed.empty() ? dim_of(symbols, i) : fixed[i]; };
    const auto cache = [&](const std::string& name, int64_t width) {
      if (!keys_outermost)
        return ops::cast(builder.input(name, type, {size(0), heads, size(2), width}), DType::F32);
      const Tensor kept = builder.input(name, type, {size(2), size(0), heads, width});
      return ops::cast(ops::transpose(kept, {1, 2, 0, 3}), DType::F32);
    };
    const Tensor keys = cache("k", depth);
    const Tensor values = cache("v", columns);
    const Tensor queries =
        heads_outermost
            ? builder.input("q", DType::F32, {size(0), heads * group, size(1), depth})
            : ops::split_heads(builder.input("q", DType::F32, {size(0), size(1), heads * group * depth}),
                               heads * group);
    Tensor scores = ops::attention_scores(queries, keys, 4.0 / depth);
    if (has_softcap) scores = ops::scale(ops::tanh(scores), 3);
    if (has_bias) scores = ops::add(scores, builder.input("bias", DType::F32, {heads * group, 1, size(2)}));
    // Each sample's queries stand before the last's, so that with few keys some see none.
    scores = ops::mask_distant(
        scores, [&](const te::Expr& b) { return te::Expr(size(2) - size(1)) - b * 2; }, reach);
    if (has_lengths)
      scores = ops::mask_padding(scores, builder.input("lengths", DType::I64, {size(0)}),
                                 std::numeric_limits<float>::lowest());
    const Tensor mixed = ops::attend(weights(scores), values);
    builder.output("y", heads_outermost ? mixed : ops::merge_heads(mixed));
    return std::move(builder).finish();
  }

  Tensor weights(const Tensor& scores) const {
    if (softmax != Softmax::WithSinks)
      return softmax == Softmax::Plain ? ops::softmax(scores, {3}) : ops::attention_weights(scores);
    const Tensor sinks = scores.builder().input("sinks", DType::F32, {heads * group, 1, 1});
    const Tensor peak = ops::map(ops::reduce_max(scores, {3}),
                                 [](const te::Expr& v) { return max(v, te::Attention::least_peak()); });
    const Tensor powers = ops::exp(ops::subtract(scores, peak));
    const Tensor mass = ops::add(ops::reduce_sum(powers, {3}), ops::exp(ops::subtract(sinks, peak)));
    return ops::multiply(powers, ops::map(mass, te::Attention::reciprocal_or_zero));
  }

  int64_t heads = 1;
  int64_t group = 1;
  int64_t depth = 2;
  int64_t columns = 2;
  DType type = DType::F32;
  bool keys_outermost = true;
  bool heads_outermost = false;  ///< in the queries and the result
  bool has_bias = false;
  bool has_softcap = false;
  bool has_lengths = false;  ///< beyond which the mask is finite
  Softmax softmax = Softmax::Plain;
  ops::Reach reach;
  std::vector<int64_t> fixed;  ///< the sizes, unless they are open
};

EmulatedLaunch launch_at(const te::Kernel& open, const Lowered& lowered, const std::vector<int64_t>& symbols,
                         Random& random, Texture texture = Texture::Noise) {
  EmulatedLaunch launch{te::fixed_at(open, symbols), lowered, {}, symbols};
  for (const te::Operand& input : launch.kernel.inputs)
    launch.inputs.push_back(random.elements(input.type, input.span(), texture));
  return launch;
}

class DecodeAttention : public testing::TestWithParam<std::string_view> {
 protected:
  bool on_gpu() const { return target_.gpu.has_value(); }

  std::unique_ptr<Space> space_for(const te::Kernel& kernel) const {
    std::unique_ptr<Space> space = space_of(kernel, target_, sketch_.name);
    EXPECT_EQ(space->sketch(), sketch_.name) << to_string(kernel);
    return space;
  }

  /// A random schedule, with this value of the knob that splits the keys.
  Lowered lower(const te::Kernel& kernel, int64_t part_keys) {
    const auto space = space_for(kernel);
    EXPECT_TRUE(space->hold("part_keys", part_keys));
    return space->lower(space->sample(1, random_.engine).at(0));
  }

  std::vector<std::vector<std::byte>> run(std::span<const EmulatedLaunch> launches) {
    if (on_gpu()) return run_emulated(launches, target_.gpu.value());
    std::vector<std::vector<std::byte>> results;
    for (const auto& [kernel, lowered, inputs, symbols] : launches) {
      Outcome outcome = run_guarded(kernel, lowered, target_, inputs, random_, symbols);
      EXPECT_TRUE(outcome.stayed_inside) << to_string(kernel);
      EXPECT_EQ(outcome.status, 0);
      results.push_back(std::move(outcome.result));
    }
    return results;
  }

  void check(std::span<const EmulatedLaunch> launches, std::span<const std::string> labels = {}) {
    const auto results = run(launches);
    for (size_t i = 0; i < results.size(); ++i) {
      const te::Kernel& kernel = launches[i].kernel;
      EXPECT_TRUE(are_close(DType::F32, results[i], interpreted(kernel, launches[i].inputs), kTolerance))
          << (labels.empty() ? "" : labels[i]) << " for\n"
          << to_string(kernel);
    }
  }

  Target target_ = GetParam() == "cpu" ? host_target() : find_target("cuda:sm_80");
  Sketch sketch_ = on_gpu() ? cuda::kDecodeAttention : cpu::kDecodeAttention;
  Random random_{static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};  // --gtest_random_seed=N draws others
};

TEST_P(DecodeAttention, RandomSchedulesMatchTheInterpreter) {
  KnobCoverage coverage;
  std::vector<EmulatedLaunch> launches;
  std::vector<std::string> labels;
  for (int draw = 0; draw < (on_gpu() ? 12 : 30); ++draw) {
    if (!on_gpu()) {  // the host's instructions under the tiles of any machine
      target_.vector_bytes = random_.among<int64_t>({16, 32, 64});
      target_.vector_registers = random_.among<int64_t>({16, 32});
    }
    const Step step = Step::random(random_);
    const te::Kernel kernel = step.kernel(target_);
    const auto space = space_for(kernel);
    const Point point = space->sample(1, random_.engine).at(0);
    const Lowered lowered = space->lower(point);
    coverage.note(*space, point);
    EXPECT_GT(space->analyze(point).estimate_us, 0);

    std::vector<std::vector<int64_t>> sizes{{}};
    if (step.fixed.empty())
      sizes = {{random_.between(1, 2), random_.between(1, 3), random_.between(130, 300)},
               {random_.between(1, 3), random_.between(1, 2), random_.among({0, 1, 2, 3, 17})}};
    for (const std::vector<int64_t>& symbols : sizes) {
      launches.push_back(launch_at(kernel, lowered, symbols, random_));
      labels.push_back(fmt::format("{} at {}", to_string(space->schedule_at(point)), symbols));
    }
    if (!on_gpu()) check(std::exchange(launches, {}), std::exchange(labels, {}));
  }
  if (on_gpu()) check(launches, labels);
  EXPECT_EQ(coverage.missed({&sketch_, 1}), KnobCoverage::Names());
}

TEST_P(DecodeAttention, TakesNoKeysAndRowsThatAreWhollyMasked) {
  std::vector<EmulatedLaunch> launches;
  for (const Softmax softmax : {Softmax::Plain, Softmax::ZeroesMaskedRows, Softmax::WithSinks}) {
    const te::Kernel kernel = Step{.group = 2, .softmax = softmax, .reach = {.after = 0}}.kernel(target_);
    const Lowered lowered = lower(kernel, 32);
    launches.push_back(launch_at(kernel, lowered, {2, 1, 0}, random_));
    launches.push_back(launch_at(kernel, lowered, {3, 2, 3}, random_));
  }
  check(launches);
}

TEST_P(DecodeAttention, FindsTheGroupWhereItIsOneAxisWithTheQueries) {
  const te::Kernel kernel = Step{.heads = 2, .group = 3, .heads_outermost = true}.kernel(target_);
  EXPECT_EQ(Decoding(kernel, te::match_attention(kernel).value(), false).rows, 3);
  const EmulatedLaunch launch = launch_at(kernel, lower(kernel, 32), {2, 2, 140}, random_);
  check({&launch, 1});
}

// Such a row weighs all keys alike.
TEST_P(DecodeAttention, TakesRowsThatAFiniteMaskLeavesNoKey) {
  const te::Kernel kernel = Step{.heads = 2, .group = 2, .has_lengths = true}.kernel(target_);
  std::vector<EmulatedLaunch> launches;
  for (const int64_t part_keys : {0, 32}) {
    EmulatedLaunch& launch =
        launches.emplace_back(launch_at(kernel, lower(kernel, part_keys), {4, 1, 300}, random_));
    const auto input =
        std::ranges::find(kernel.inputs, DType::I64, &te::Operand::type) - kernel.inputs.begin();
    const std::array<int64_t, 4> lengths{0, 9, 170, 300};
    const auto bytes = std::as_bytes(std::span(lengths));
    launch.inputs.at(input) = Bytes(std::vector(bytes.begin(), bytes.end()));
  }
  check(launches);
}

// Their workspace is for a few tiles, so more get fewer parts, and then none.
TEST_P(DecodeAttention, TakesLargeBatches) {
  const te::Kernel kernel = Step().kernel(target_);
  const Lowered lowered = lower(kernel, 32);
  const int64_t room = on_gpu() ? 4 * target_.gpu.value().multiprocessors : 64;
  std::vector<EmulatedLaunch> launches;
  for (const int64_t batch : {room / 3, room / 2 + 1, room + 1})
    launches.push_back(launch_at(kernel, lowered, {batch, 1, 130}, random_));
  check(launches);
}

TEST_P(DecodeAttention, DoesNotDrift) {
  const te::Kernel kernel = Step().kernel(target_);
  std::vector<EmulatedLaunch> launches;
  for (const int64_t part_keys : {0, 32})
    launches.push_back(launch_at(kernel, lower(kernel, part_keys), {1, 1, 70001}, random_, Texture::Offset));
  check(launches);
}

TEST_P(DecodeAttention, ReadsNoKeyOutsideTheWindow) {
  const te::Kernel kernel = Step{.heads = 2, .group = 2, .reach = {99, 0}}.kernel(target_);
  constexpr int64_t kKeys = 500;
  EmulatedLaunch launch = launch_at(kernel, lower(kernel, 32), {1, 1, kKeys}, random_);
  const std::vector<std::byte> expected = interpreted(launch.kernel, launch.inputs);
  for (Bytes& input : launch.inputs) {
    std::vector bytes(input.span().begin(), input.span().end());
    if (bytes.size() % kKeys == 0) std::fill_n(bytes.begin(), bytes.size() / kKeys * (kKeys - 100), kPoison);
    input = Bytes(std::move(bytes));
  }
  EXPECT_TRUE(are_close(DType::F32, run({&launch, 1}).at(0), expected, kTolerance));
}

// On a CPU, one word counts the tasks that have arrived and tells of an index that is out of range.
TEST(DecodeAttentionOnACpu, ReportsABadIndexAndLeavesNoCount) {
  Builder builder;
  const auto input = [&](const std::string& name, const Shape& shape) {
    return builder.input(name, DType::F32, shape);
  };
  const Tensor products = ops::attention_scores(input("q", {1, 1, 1, 4}), input("k", {1, 1, 200, 4}), 1);
  const Tensor table = input("table", {1});
  const Tensor kinds = builder.input("kinds", DType::I64, {200});  // of 0 and 1
  const Tensor scores = builder.compute(products.shape(), [&](const te::Indices& at) {
    return products(at) + table({te::checked(kinds({at[3]}), 1)});
  });
  builder.output("y", ops::attend(ops::softmax(scores, {3}), input("v", {1, 1, 200, 4})));

  BiasedJudge judge;
  Random random(0);
  const Target target = host_target();
  const Prepared prepared = prepare(std::move(builder).finish(), {.target = target, .judge = &judge});
  const te::Kernel& kernel = prepared.pipeline.launches.back().kernel;
  const auto space = space_of(kernel, target, cpu::kDecodeAttention.name);
  ASSERT_TRUE(space->hold("part_keys", 32));
  const EmulatedLaunch launch =
      launch_at(kernel, space->lower(space->sample(1, random.engine).at(0)), {}, random);
  const Outcome outcome = run_guarded(kernel, launch.lowered, target, launch.inputs, random);
  EXPECT_TRUE(outcome.stayed_inside);
  EXPECT_EQ(outcome.status, 1);
}

INSTANTIATE_TEST_SUITE_P(OnBoth, DecodeAttention, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace sureshot::test
