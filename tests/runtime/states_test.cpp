// The C API on a model with a cache that is written in place, and a recurrent tensor that is replaced.

#include <sureshot/runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <semaphore>
#include <thread>

#include "artifact/read.h"
#include "artifact/write.h"
#include "runtime/core/steps.h"
#include "support/limits.h"
#include "tests/runtime/trampoline.h"
#include "tests/support/files.h"

namespace sureshot::artifact {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<int64_t>;

enum : uint8_t { kBatch, kCount, kLength, kFirst, kSums };

constexpr int64_t kAtEnd = -1;
constexpr int64_t kFails = -2;  // as an element
constexpr int64_t kWaits = -3;
std::binary_semaphore is_waiting(0);
std::binary_semaphore may_go_on(0);

int64_t* words(void* buffer) { return static_cast<int64_t*>(buffer); }

void find_first(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  *words(buffers[2]) = *words(buffers[1]) == kAtEnd ? symbols[kLength] : *words(buffers[1]);
}

/// past[:, first : first + count] = rows, where it lies as [length][batch]
void write_rows(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t* status) {
  for (int64_t i = 0; i < symbols[kBatch] * symbols[kCount]; ++i) {
    const int64_t element = words(buffers[1])[i];
    words(buffers[2])[i % symbols[kCount] * symbols[kBatch] + i / symbols[kCount]] = element;
    if (element == kFails) *status = 1;
    if (element != kWaits) continue;
    is_waiting.release();
    may_go_on.acquire();
  }
}

/// cache = the bytes of the past
void show(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  const int64_t length = std::max(symbols[kLength], symbols[kFirst] + symbols[kCount]);
  std::copy_n(words(buffers[1]), length * symbols[kBatch], words(buffers[2]));
}

/// totals = next_sums = sums + rows[:, 0]
void add_up(void* const* buffers, const int64_t* symbols, int64_t, int64_t, void*, int32_t*) {
  for (int64_t i = 0; i < symbols[kBatch]; ++i)
    words(buffers[4])[i] = words(buffers[3])[i] =
        words(buffers[2])[i] + words(buffers[1])[i * symbols[kCount]];
}

constexpr std::array<sureshot_kernel*, 4> kKernels{find_first, write_rows, show, add_up};

Manifest with_cache() {
  const Interval any{0, limits::kSize};
  const std::vector<Symbol> symbols{{.name = "batch", .range = {1, 8}},
                                    {.name = "count", .range = any, .usual = 8},
                                    {.name = "length", .range = any, .usual = 8},
                                    {.name = "first", .range = any, .from_data = true, .usual = 8}};
  const Dim batch = dim_of(symbols, kBatch);
  const Dim first = dim_of(symbols, kFirst);
  const Dim end = first + dim_of(symbols, kCount);
  const Dim length = greater(dim_of(symbols, kLength), end);
  return {
      .target = host_target(),
      .inputs = {{"rows", DType::I64, {batch, dim_of(symbols, kCount)}},
                 {"first", DType::I64, {}},
                 {"past", DType::I64, {batch, dim_of(symbols, kLength)}}},
      .outputs = {{"cache", DType::I64, {length * batch}}, {"present", DType::I64, {batch, length}}},
      .kernels =
          {{.tasks = 1,
            .buffers = {{Space::Weights}, {Space::Input, 1}, {Space::Symbols, 0, 8 * kFirst}},
            .sets_symbol = true},
           {.tasks = 1,
            .step = 1,
            .buffers = {{Space::Weights, 0, 8}, {Space::Input}, {Space::Input, 2, 0, first * batch * 8}},
            .segment = 1},
           {.tasks = 1,
            .step = 2,
            .buffers = {{Space::Weights, 0, 16}, {Space::Input, 2}, {Space::Output}},
            .segment = 1}},
      .weights_bytes = sizeof(kKernels),
      .symbols = symbols,
      .script = {{RunSegment{0}}, {RunSegment{1}}},
      .growths = {{1, Space::Output, 0, length * batch * 8}},
      .state = {{{.row_axis = 1, .has_length = true}}, {{1, 0, true, first * batch * 8, end * batch * 8}}}};
}

/// The size of the sums has a symbol of its own.
Manifest with_sums() {
  Manifest manifest = with_cache();
  const Dim batch = dim_of(manifest.symbols, kBatch);
  manifest.symbols.push_back({.name = "sums", .range = {1, 8}, .equals = batch});
  manifest.inputs.push_back({"sums", DType::I64, {dim_of(manifest.symbols, kSums)}});
  manifest.outputs.insert(manifest.outputs.begin() + 1, {"totals", DType::I64, {batch}});
  manifest.outputs.push_back({"next_sums", DType::I64, {batch}});
  manifest.kernels.insert(manifest.kernels.begin(), {.tasks = 1,
                                                     .buffers = {{Space::Weights, 0, 24},
                                                                 {Space::Input},
                                                                 {Space::Input, 3},
                                                                 {Space::Output, 3},
                                                                 {Space::Output, 1}}});
  manifest.state.tensors.push_back({.is_recurrent = true});
  manifest.state.writes.push_back({0, 1, false, 0, batch * 8});
  return manifest;
}

using State = std::unique_ptr<sureshot_state, decltype(&sureshot_free_state)>;

class States : public testing::Test {
 protected:
  struct Result {
    sureshot_status status;
    Words cache;
    Words totals;
  };

  void SetUp() override { load(with_cache()); }
  void TearDown() override { sureshot_free(model); }

  void load(const Manifest& manifest) {
    write_artifact(path, manifest, std::as_bytes(std::span(kTrampoline)),
                   [&](const WeightSink& append) { append(std::as_bytes(std::span(kKernels))); });
    sureshot_free(model);
    ASSERT_EQ(sureshot_load(path.c_str(), nullptr, &model), SURESHOT_OK) << sureshot_last_error();
    state = fresh();
  }

  State fresh() const {
    sureshot_state* made = nullptr;
    EXPECT_EQ(sureshot_new_state(model, &made), SURESHOT_OK) << sureshot_last_error();
    return {made, sureshot_free_state};
  }

  static State copy_of(const State& original) {
    sureshot_state* made = nullptr;
    EXPECT_EQ(sureshot_copy_state(original.get(), &made), SURESHOT_OK) << sureshot_last_error();
    return {made, sureshot_free_state};
  }

  Result run(const State& on, Words rows, int64_t first = kAtEnd, int64_t batch = 1) const {
    const std::array<int64_t, 2> shape{batch, std::ssize(rows) / batch};
    const std::array<sureshot_tensor, 2> inputs{
        {{"rows", "int64", 2, shape.data(), 8 * rows.size(), rows.data()},
         {"first", "int64", 0, nullptr, 8, &first}}};
    std::array<sureshot_tensor, 2> outputs{};
    size_t count = 0;
    sureshot_outputs(model, &count);
    const sureshot_status status =
        sureshot_run_with_state(model, on.get(), inputs.data(), 2, outputs.data(), count);
    const auto take = [](sureshot_tensor& output) {
      const Words all(words(output.data), words(output.data) + output.bytes / 8);
      sureshot_free_output(&output);
      return all;
    };
    return {status, take(outputs[0]), take(outputs[1])};
  }

  static void expect_refusal(sureshot_status status, const std::string& text) {
    EXPECT_EQ(status, SURESHOT_REFUSED);
    EXPECT_THAT(sureshot_last_error(), HasSubstr(text));
  }

  TemporaryFolder folder;
  std::string path = folder / "model.sshot";
  sureshot_model* model = nullptr;
  State state{nullptr, sureshot_free_state};
};

TEST_F(States, TheManifestIsReadAsItWasWritten) {
  load(with_sums());
  EXPECT_TRUE(read_artifact(path).manifest == with_sums());
}

TEST_F(States, AFaultyManifestIsRefused) {
  const auto verifying = [](void (*edit)(Manifest&)) {
    return [edit] {
      Manifest manifest = with_sums();
      edit(manifest);
      verify(manifest, 16);
    };
  };
  using test::IsRefused;
  EXPECT_THAT(verifying([](Manifest& m) { m.state.tensors.resize(5); }), IsRefused("keeps 5 tensors"));
  EXPECT_THAT(verifying([](Manifest& m) { m.state.tensors[0].row_axis = 2; }), IsRefused("no axis 2"));
  EXPECT_THAT(verifying([](Manifest& m) { m.state.tensors[1].row_axis = -1; }), IsRefused("no axis -1"));
  EXPECT_THAT(verifying([](Manifest& m) { m.outputs[3].dtype = DType::I8; }), IsRefused("type or rank"));
  EXPECT_THAT(verifying([](Manifest& m) { m.outputs[3].shape.clear(); }), IsRefused("type or rank"));
  EXPECT_THAT(verifying([](Manifest& m) { m.state.writes[0].tensor = 2; }), IsRefused("no kept tensor 2"));
  EXPECT_THAT(verifying([](Manifest& m) { m.state.writes[0].segment = 2; }), IsRefused("no segment 2"));
  EXPECT_THAT(verifying([](Manifest& m) { m.state.writes[1].segment = 1; }), IsRefused("before any write"));
  EXPECT_THAT(verifying([](Manifest& m) { m.growths[0].index = 2; }), IsRefused("a kept output grows"));
}

TEST_F(States, AnOutputThatWasNotWrittenIsRefused) {
  Manifest manifest = with_cache();
  manifest.outputs[1].shape[1] = manifest.outputs[1].shape[1] + 1000;
  load(manifest);
  expect_refusal(run(state, {1, 2}).status, "16 of the 8016 bytes");
}

TEST_F(States, KeptTensorsAreNeitherGivenNorReturned) {
  size_t inputs = 0;
  size_t outputs = 0;
  sureshot_inputs(model, &inputs);
  sureshot_outputs(model, &outputs);
  EXPECT_THAT((std::array{inputs, outputs}), ElementsAre(2, 1));
  EXPECT_TRUE(sureshot_has_state(model));

  const sureshot_tensor past{"past", "int64"};
  sureshot_tensor output{};
  expect_refusal(sureshot_run_with_state(model, state.get(), &past, 1, &output, 1), "kept in the state");
  expect_refusal(sureshot_run_allocating(model, &past, 1, &output, 1), "sureshot_run_with_state");
  expect_refusal(sureshot_run(model, &past, 1, &output, 1), "sureshot_run_with_state");
}

TEST_F(States, RowsAreAppendedAndOverwritten) {
  EXPECT_THAT(run(state, {}).cache, ElementsAre());
  EXPECT_THAT(run(state, {1, 2, 10, 20}, kAtEnd, 2).cache, ElementsAre(1, 10, 2, 20));
  EXPECT_THAT(run(state, {3, 30}, kAtEnd, 2).cache, ElementsAre(1, 10, 2, 20, 3, 30));
  EXPECT_THAT(run(state, {4, 40}, 1, 2).cache, ElementsAre(1, 10, 4, 40, 3, 30));
}

TEST_F(States, KeepTheirRowsAsTheyGrow) {
  Words all;
  for (int64_t count = 1; count < 100'000; count += count / 2 + 1) {
    Words rows(count);
    std::iota(rows.begin(), rows.end(), all.size());
    all.insert(all.end(), rows.begin(), rows.end());
    ASSERT_EQ(run(state, rows).cache, all);
  }
}

TEST_F(States, AFailedRunLeavesNoTrace) {
  load(with_sums());
  expect_refusal(run(state, {kFails, 9}, kAtEnd, 2).status, "index is out of range");
  EXPECT_THAT(run(state, {1, 2, 3}).totals, ElementsAre(1));
  Words many(5000, 7);  // they overwrite two rows, and move the cache
  many.back() = kFails;
  expect_refusal(run(state, many, 1).status, "index is out of range");
  expect_refusal(run(state, {8}, 4).status, "at byte 32, and that has 24 bytes");
  const Result result = run(state, {4});
  EXPECT_THAT(result.cache, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(result.totals, ElementsAre(5));
}

TEST_F(States, AFreshTensorIsZerosOfTheShapeThatTheInputsNeed) {
  const auto defining_batch = [](Manifest& m) {
    m.symbols[kSums].equals.reset();
    m.symbols[kBatch].equals = dim_of(m.symbols, kSums);
  };
  const auto requiring = [](Manifest& m) {
    m.symbols[kSums].equals.reset();
    m.script.push_back({Requirement{dim_of(m.symbols, kSums), dim_of(m.symbols, kBatch), true, "misfit"}});
  };
  for (const auto edit : {+[](Manifest&) {}, +defining_batch, +requiring}) {
    Manifest manifest = with_sums();
    edit(manifest);
    load(manifest);
    EXPECT_THAT(run(state, {1, 2, 3}, kAtEnd, 3).totals, ElementsAre(1, 2, 3));
    EXPECT_THAT(run(state, {1, 1, 1}, kAtEnd, 3).totals, ElementsAre(2, 3, 4));
    expect_refusal(run(state, {1, 2}, kAtEnd, 2).status, R"(axis 0 of the state's "past" is 3)");
    ASSERT_EQ(sureshot_reset_state(state.get()), SURESHOT_OK);
    const Result result = run(state, {5, 6}, kAtEnd, 2);
    EXPECT_THAT(result.cache, ElementsAre(5, 6));
    EXPECT_THAT(result.totals, ElementsAre(5, 6));
  }
}

TEST_F(States, AFreshLengthIsZeroWhateverTheInputsImply) {
  Manifest manifest = with_cache();
  manifest.symbols[kLength].equals = dim_of(manifest.symbols, kCount) - 1;
  load(manifest);
  expect_refusal(run(state, {1, 2, 3}).status, R"(axis 1 of the state's "past" is 0)");
  EXPECT_THAT(run(state, {1}).cache, ElementsAre(1));
}

TEST_F(States, AStateThatOutgrowsItsRangeIsRefusedUntilItIsCut) {
  Manifest manifest = with_cache();
  manifest.symbols[kLength] = {.name = "length", .range = {0, 2}};
  manifest.inputs[2].shape[1] = dim_of(manifest.symbols, kLength);
  load(manifest);
  run(state, {1, 2, 3});
  expect_refusal(run(state, {4}).status, "--dim length=0..3");
  ASSERT_EQ(sureshot_truncate_state(state.get(), 2), SURESHOT_OK);
  EXPECT_THAT(run(state, {4}).cache, ElementsAre(1, 2, 4));
}

TEST_F(States, TruncatingCutsOnlyWhatCanBeTakenBack) {
  EXPECT_EQ(sureshot_truncate_state(state.get(), 0), SURESHOT_OK);
  run(state, {1, 2, 3, 10, 20, 30}, kAtEnd, 2);
  expect_refusal(sureshot_truncate_state(state.get(), 4), "a length of 3");
  expect_refusal(sureshot_truncate_state(state.get(), -1), "truncated to -1");
  ASSERT_EQ(sureshot_truncate_state(state.get(), 1), SURESHOT_OK);
  EXPECT_THAT(run(state, {4, 40}, kAtEnd, 2).cache, ElementsAre(1, 10, 4, 40));
  ASSERT_EQ(sureshot_truncate_state(state.get(), 0), SURESHOT_OK);
  EXPECT_THAT(run(copy_of(state), {5, 50}, kAtEnd, 2).cache, ElementsAre(5, 50));

  load(with_sums());
  expect_refusal(sureshot_truncate_state(state.get(), 0), R"("sums" has no length)");
  Manifest manifest = with_cache();
  manifest.state.tensors[0].has_length = false;
  load(manifest);
  expect_refusal(sureshot_truncate_state(state.get(), 0), "no length to truncate");
}

TEST_F(States, ACopyGoesItsOwnWay) {
  load(with_sums());
  EXPECT_THAT(run(copy_of(state), {9}).cache, ElementsAre(9));
  run(state, {1, 2});
  const State other = copy_of(state);
  EXPECT_THAT(run(state, {3}, 0).cache, ElementsAre(3, 2));
  const Result result = run(other, {5});
  EXPECT_THAT(result.cache, ElementsAre(1, 2, 5));
  EXPECT_THAT(result.totals, ElementsAre(6));
}

TEST_F(States, OutliveTheirModelButServeNoOther) {
  run(state, {1, 2});
  const State old = std::move(state);
  load(with_cache());
  expect_refusal(run(old, {3}).status, "another model");
  EXPECT_EQ(sureshot_truncate_state(copy_of(old).get(), 2), SURESHOT_OK);
}

TEST_F(States, OneInARunIsRefusedToAllElseWhileOthersRun) {
  std::thread first([&] { EXPECT_THAT(run(state, {1, kWaits}).cache, ElementsAre(1, kWaits)); });
  is_waiting.acquire();
  sureshot_state* copy = nullptr;
  expect_refusal(run(state, {2}).status, "in use");
  expect_refusal(sureshot_copy_state(state.get(), &copy), "in use");
  expect_refusal(sureshot_truncate_state(state.get(), 0), "in use");
  expect_refusal(sureshot_reset_state(state.get()), "in use");
  EXPECT_THAT(run(fresh(), {3}).cache, ElementsAre(3));
  may_go_on.release();
  first.join();
  EXPECT_THAT(run(state, {4}).cache, ElementsAre(1, kWaits, 4));
}

TEST_F(States, ThreadsGoOnFromCopiesOfOne) {
  run(state, {7});
  std::vector<std::jthread> threads;
  for (int64_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const State own = copy_of(state);
      for (Words all{7}; all.size() < 200;) ASSERT_EQ(run(own, {all.emplace_back(thread)}).cache, all);
    });
  }
}

TEST_F(States, AForkedChildHasItsOwn) {
  run(state, {1, 2});
  const pid_t child = fork();
  if (child == 0) _exit(run(state, {3, 4}, 1).cache == Words{1, 3, 4} ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(run(state, {5}).cache, ElementsAre(1, 2, 5));
}

}  // namespace
}  // namespace sureshot::artifact
