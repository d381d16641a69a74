// The C API on a model with an open size, a size that a kernel sets, and a loop.

#include <sureshot/runtime.h>

#include <bit>
#include <numeric>

#include "artifact/read.h"
#include "artifact/write.h"
#include "runtime/core/steps.h"
#include "runtime/engine.h"
#include "support/limits.h"
#include "tests/runtime/trampoline.h"
#include "tests/support/files.h"

namespace sureshot::artifact {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

enum : uint8_t { kLength, kCount, kTrip, kSeed };

int64_t* words(void* buffer) { return static_cast<int64_t*>(buffer); }

/// doubled = 2 * x; count = x[0]; seed = the seed
void begin(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  for (int64_t i = 0; i < symbols[kLength]; ++i) words(buffers[2])[i] = 2 * words(buffers[1])[i];
  *words(buffers[3]) = *words(buffers[1]);
  *words(buffers[4]) = symbols[kSeed];
}

/// work = 0, 1, ... count * trip; history[trip] = work's last
void fill(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  const int64_t last = symbols[kCount] * symbols[kTrip];
  std::iota(words(buffers[1]), words(buffers[1]) + last + 1, 0);
  *words(buffers[2]) = words(buffers[1])[last];
}

/// y[trip] = sum(doubled) + history[trip / 2]
void collect(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  *words(buffers[3]) = std::accumulate(words(buffers[1]), words(buffers[1]) + symbols[kLength],
                                       words(buffers[2])[symbols[kTrip] / 2]);
}

constexpr std::array<sureshot_kernel*, 3> kKernels{begin, fill, collect};

Manifest example() {
  const Interval any{0, limits::kSize};
  const std::vector<Symbol> symbols{
      {.name = "length", .range = {1, limits::kSize}, .usual = 8},
      {.name = "count", .range = any, .from_data = true, .usual = 8},
      {.name = "trip", .range = any, .from_data = true, .usual = 8},
      {.name = "seed", .range = {0, 1L << 52}, .from_data = true, .is_seed = true}};
  const Dim length = dim_of(symbols, kLength);
  const Dim count = dim_of(symbols, kCount);
  const Dim trip = dim_of(symbols, kTrip);
  const Dim rows = (trip + 1) * 8;
  return {
      .target = host_target(),
      .inputs = {{"x", DType::I64, {length}}},
      .outputs = {{"y", DType::I64, {count}}, {"seed", DType::I64, {}}},
      .kernels = {{.tasks = 1,
                   .buffers = {{Space::Weights},
                               {Space::Input},
                               {Space::Block},
                               {Space::Symbols, 0, 8},
                               {Space::Output, 1}},
                   .sets_symbol = true},
                  {.tasks = 1,
                   .step = 1,
                   .buffers = {{Space::Weights, 0, 8}, {Space::Block, 1}, {Space::Growing, 0, 0, trip * 8}},
                   .segment = 1},
                  {.tasks = 1,
                   .step = 2,
                   .buffers = {{Space::Weights, 0, 16},
                               {Space::Block},
                               {Space::Growing},
                               {Space::Output, 0, 0, trip * 8}},
                   .segment = 1}},
      .weights_bytes = sizeof(kKernels),
      .symbols = symbols,
      .script = {{RunSegment{0}},
                 {Requirement{length - 9, count, false, "the count is too low"}},
                 {Repeat{count - trip, {{RunSegment{1}}, {SetSymbols{{{kTrip, trip + 1}}}}}}},
                 {RunSegment{2}}},
      .open_plan = OpenPlan{{{length * 8, 0, 2, 0}, {(count * trip + 1) * 8, 1, 1, 1}}, {{0, 1}}, 1},
      .growths = {{1, Space::Growing, 0, rows}, {1, Space::Output, 0, rows}}};
}

class OpenSizes : public testing::Test {
 protected:
  void SetUp() override { load(example()); }
  void TearDown() override {
    free_outputs();
    sureshot_free(model);
  }

  void load(const Manifest& manifest) {
    write_artifact(path, manifest, std::as_bytes(std::span(kTrampoline)),
                   [&](const WeightSink& append) { append(std::as_bytes(std::span(kKernels))); });
    sureshot_free(model);
    ASSERT_EQ(sureshot_load(path.c_str(), nullptr, &model), SURESHOT_OK) << sureshot_last_error();
  }

  void free_outputs() {
    for (sureshot_tensor& output : outputs) sureshot_free_output(&output);
  }

  /// The count, and then ones.
  const sureshot_tensor* input(int64_t count, int64_t size) {
    x.assign(length = size, 1);
    if (size > 0) x[0] = count;
    return &(given = {"x", "int64", 1, &length, x.size() * 8, x.data()});
  }

  sureshot_status run(int64_t count, int64_t size = 3) {
    free_outputs();
    return sureshot_run_allocating(model, input(count, size), 1, outputs.data(), 2);
  }

  void check(int64_t count, int64_t size = 3) {
    ASSERT_EQ(run(count, size), SURESHOT_OK) << sureshot_last_error();
    ASSERT_EQ(outputs[0].shape[0], count);
    ASSERT_EQ(outputs[0].bytes, 8 * count);
    for (int64_t i = 0; i < count; ++i)
      ASSERT_EQ(words(outputs[0].data)[i], 2 * (count + size - 1) + i / 2 * count);
  }

  int64_t next_seed() {
    check(0);
    return *words(outputs[1].data);
  }

  TemporaryFolder folder;
  std::string path = folder / "model.sshot";
  sureshot_model* model = nullptr;
  std::vector<int64_t> x;
  int64_t length = 0;
  sureshot_tensor given{};
  std::array<sureshot_tensor, 2> outputs{};
};

TEST_F(OpenSizes, TheManifestIsReadAsItWasWritten) { EXPECT_TRUE(read_artifact(path).manifest == example()); }

TEST_F(OpenSizes, AFaultyManifestIsRefused) {
  const auto verifying = [](void (*edit)(Manifest&)) {
    return [edit] {
      Manifest manifest = example();
      edit(manifest);
      verify(manifest, 16);
    };
  };
  using test::IsRefused;
  EXPECT_THAT(verifying([](Manifest& m) { m.kernels[2].segment = 3; }), IsRefused("no segment 3"));
  EXPECT_THAT(verifying([](Manifest& m) { m.kernels[2].segment = 0; }),
              IsRefused("segment 0 follows segment 1"));
  EXPECT_THAT(verifying([](Manifest& m) { m.script[0] = {RunSegment{1}}; }), IsRefused("out of turn"));
  EXPECT_THAT(verifying([](Manifest& m) { m.script[1] = {SetSymbols{{{kLength, 1}}}}; }),
              IsRefused("the inputs give"));
  EXPECT_THAT(verifying([](Manifest& m) { m.kernels[1].buffers[1].index = 2; }), IsRefused("no block 2"));
  EXPECT_THAT(verifying([](Manifest& m) { m.open_plan->orders[0] = {1, 1}; }), IsRefused("blocks once"));
  EXPECT_THAT(verifying([](Manifest& m) { m.growths[1].index = 2; }), IsRefused("tensor 2 of 2"));
  EXPECT_THAT(verifying([](Manifest& m) { m.open_plan.reset(); }), IsRefused("only an open plan"));
}

TEST_F(OpenSizes, ReadMinusOneAndNeedTheAllocatingCall) {
  for (const sureshot_tensor* tensor : {sureshot_inputs(model, nullptr), sureshot_outputs(model, nullptr)})
    EXPECT_EQ(std::pair(tensor->shape[0], tensor->bytes), std::pair(int64_t{-1}, size_t{0}));
  const auto expect_refusal = [](sureshot_status status) {
    EXPECT_EQ(status, SURESHOT_REFUSED);
    EXPECT_THAT(sureshot_last_error(), HasSubstr("sureshot_run_allocating"));
  };
  int64_t dim = 0;
  expect_refusal(sureshot_output_shapes(model, input(1, 1), 1, &dim, 1));
  expect_refusal(sureshot_run(model, input(1, 1), 1, outputs.data(), 2));
  expect_refusal(sureshot_run_shaped(model, input(1, 1), 1, outputs.data(), 2, &dim, 1));
}

TEST_F(OpenSizes, BuffersKeepTheirContentsAsTheyGrow) {
  for (const int64_t count : {0, 1, 5, 300, 2, 0, 40}) {
    for (const int64_t size : {1, 9, 4}) check(count, size);
  }
  size_t bytes = 0;
  size_t bound = 0;
  sureshot_last_arena(&bytes, &bound);
  EXPECT_EQ(bytes, 64 + 12544 + 320);  // the last run's, in multiples of 64, and its history
  EXPECT_EQ(bound, bytes);
}

TEST_F(OpenSizes, AnEndlessLoopIsStoppedByItsCallerAndSpoilsNothing) {
  Manifest manifest = example();
  const Dim length = dim_of(manifest.symbols, kLength);
  manifest.script.push_back({Repeat{length - 3, {}}});
  load(manifest);

  int calls = 0;
  const auto at_the_second_call = [](void* count) {
    const volatile float least = std::numeric_limits<float>::denorm_min();
    EXPECT_NE(std::bit_cast<uint32_t>(least * 2), 0);
    return ++*static_cast<int*>(count) == 2;
  };
  sureshot_set_stop_check(at_the_second_call, &calls);
  EXPECT_EQ(run(5, 4), SURESHOT_REFUSED);
  sureshot_set_stop_check(nullptr, nullptr);
  EXPECT_THAT(sureshot_last_error(), HasSubstr("was stopped"));
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(outputs[0].data, nullptr);
  check(5);
}

TEST_F(OpenSizes, AnOutputOutlivesTheModel) {
  check(2);
  sureshot_free(std::exchange(model, nullptr));
  EXPECT_STREQ(outputs[0].name, "y");
  EXPECT_STREQ(outputs[0].dtype, "int64");
  EXPECT_THAT(std::vector(words(outputs[0].data), words(outputs[0].data) + outputs[0].shape[0]),
              ElementsAre(8, 8));
}

TEST_F(OpenSizes, RefusalsGiveTheValuesAndSpoilNothing) {
  EXPECT_EQ(run(2, 12), SURESHOT_REFUSED);
  EXPECT_STREQ(
      sureshot_last_error(),
      R"(the count is too low; in this run, "length" is 12 (axis 0 of the input "x"), and "count" is 2)");
  EXPECT_EQ(outputs[1].data, nullptr);
  EXPECT_EQ(run(2, 0), SURESHOT_REFUSED);
  EXPECT_THAT(sureshot_last_error(), AllOf(HasSubstr("no less than 1"), testing::Not(HasSubstr("--dim"))));
  EXPECT_EQ(sureshot_run_allocating(model, input(1, 1), 1, outputs.data(), 1), SURESHOT_REFUSED);
  check(7);
}

TEST_F(OpenSizes, ASizeThatMemoryCannotHoldGivesItsBytes) {
  Manifest manifest = example();
  const Dim count = dim_of(manifest.symbols, kCount);
  manifest.open_plan->blocks[1].bytes = count * count * count * 64;
  load(manifest);
  for (const auto& [size, amount] : {std::pair{2500, "needs 1000000000"},
                                     {1 << 15, "needs 2251799813685248 bytes"},
                                     {1 << 30, "more than 2^63 bytes"}}) {
    EXPECT_EQ(run(size), SURESHOT_OUT_OF_MEMORY);
    EXPECT_THAT(sureshot_last_error(), HasSubstr(amount));
    check(5);
  }
}

TEST_F(OpenSizes, TooManyTasksAreRefused) {
  Manifest manifest = example();
  const Dim size = dim_of(manifest.symbols, kLength);
  manifest.kernels[0].tasks = size * size * size;
  load(manifest);
  EXPECT_EQ(run(1, 1300), SURESHOT_REFUSED);
  EXPECT_THAT(sureshot_last_error(), HasSubstr("more than 2147483647 tasks"));
  check(3, 1);
}

TEST_F(OpenSizes, AProfileCountsOnlyTheKernelsThatRan) {
  std::array<int64_t, 3> times{};
  ASSERT_EQ(sureshot_profile(model, input(9, 3), 1, nullptr, 0, times.data(), 3), SURESHOT_OK);
  EXPECT_THAT(times, testing::Each(testing::Gt(0)));
  ASSERT_EQ(sureshot_profile(model, input(0, 3), 1, nullptr, 0, times.data(), 3), SURESHOT_OK);
  EXPECT_THAT(times, ElementsAre(testing::Gt(0), 0, 0));
}

TEST_F(OpenSizes, TheSeedIsFreshInEachRunAndCanBeRepeated) {
  EXPECT_NE(next_seed(), next_seed());
  const auto two_after = [&](uint64_t seed) {
    sureshot_set_seed(seed);
    return std::array{next_seed(), next_seed()};
  };
  const std::array<int64_t, 2> first = two_after(7);
  EXPECT_NE(first[0], first[1]);
  EXPECT_NE(two_after(8), first);
  EXPECT_EQ(two_after(7), first);
}

TEST_F(OpenSizes, ABusyContextGivesBackWhatOneLargeInputTook) {
  const Artifact artifact = read_artifact(path);
  const auto engine = runtime::cpu_engine(artifact, 1);
  const auto context = engine->make_context();
  const auto held_after = [&](int64_t count) {
    context->sizes().read_from({input(count, 3), 1});
    context->inputs()[0] = {x.data()};
    std::ranges::fill(context->outputs(), runtime::Binding());
    EXPECT_EQ(context->run(nullptr), -1);
    return context->grown_bytes();
  };
  const int64_t large = held_after(500);
  EXPECT_GT(large, 8 * 500 * 499);
  for (int i = 0; i < runtime::KeptBuffers::kRunsBeforeShrinking; ++i) ASSERT_EQ(held_after(4), large);
  EXPECT_LT(held_after(4), 1024);
}

}  // namespace
}  // namespace sureshot::artifact
