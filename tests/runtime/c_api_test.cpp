#include <sureshot/runtime.h>

#include <thread>

#include "artifact/write.h"
#include "runtime/core/cpu_count.h"
#include "runtime/core/steps.h"
#include "tests/runtime/trampoline.h"
#include "tests/support/files.h"

namespace sureshot::artifact {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kSize = 64;

/// arena[i] = table[indices[i]], by way of the scratch.
void gather(void* const* buffers, const int64_t*, int64_t first, int64_t end, void* scratch,
            int32_t* status) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch) % 64, 0);
  auto* staged = static_cast<float*>(scratch);
  for (int64_t i = first; i < end; ++i) {
    const int64_t index = static_cast<const int64_t*>(buffers[2])[i];
    if (index < 0 || index > 1) *status = 1;
    staged[i - first] = static_cast<const float*>(buffers[1])[index & 1];
  }
  std::this_thread::yield();  // gives a run that shares the scratch or the arena its chance to spoil them
  std::copy_n(staged, end - first, static_cast<float*>(buffers[3]) + first);
}

void scale(void* const* buffers, const int64_t*, int64_t first, int64_t end, void*, int32_t*) {
  for (int64_t i = first; i < end; ++i) {
    static_cast<float*>(buffers[3])[i] =
        static_cast<float*>(buffers[1])[i] * *static_cast<float*>(buffers[2]);
  }
}

struct Weights {
  std::array<sureshot_kernel*, 2> kernels{gather, scale};
  std::array<float, 2> table{10, 20};
};

/// y = table[indices] * factors[1]
Manifest example() {
  return {
      .target = host_target(),
      .inputs = {{"indices", DType::I64, {kSize}}, {"factors:0", DType::F32, {2}}},
      .outputs = {{"y", DType::F32, {kSize}}, {"empty", DType::F32, {0}}},
      .kernels =
          {{.name = "gather",
            .nodes = {"/embed/Gather"},
            .tasks = kSize,
            .buffers = {{Space::Weights}, {Space::Weights, 0, 16}, {Space::Input}, {Space::Arena, 0, 64}}},
           {.name = "scale",
            .tasks = kSize,
            .step = 1,
            .buffers =
                {{Space::Weights, 0, 8}, {Space::Arena, 0, 64}, {Space::Input, 1, 4}, {Space::Output}}}},
      .arena_bytes = 3 << 20,
      .scratch_bytes_per_thread = kSize * sizeof(float),
      .weights_bytes = sizeof(Weights)};
}

/// A run's buffers and their descriptions.
struct Call {
  Call(const sureshot_model* model, float factor)
      : model(model),
        factors{0, factor},
        inputs(sureshot_inputs(model, nullptr), sureshot_inputs(model, nullptr) + 2),
        outputs(sureshot_outputs(model, nullptr), sureshot_outputs(model, nullptr) + 2) {
    inputs[0].data = indices.data();
    inputs[1].data = factors.data();
    outputs[0].data = y.data();
  }

  /// The error, or "" on success.
  std::string run() const {
    const sureshot_status status =
        sureshot_run(model, inputs.data(), inputs.size(), outputs.data(), outputs.size());
    EXPECT_THAT(status, testing::AnyOf(SURESHOT_OK, SURESHOT_REFUSED));
    return status == SURESHOT_OK ? "" : sureshot_last_error();
  }

  const sureshot_model* model;
  std::array<int64_t, kSize> indices{};
  std::array<float, 2> factors;
  std::array<float, kSize> y{};
  std::vector<sureshot_tensor> inputs;
  std::vector<sureshot_tensor> outputs;
};

class CApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(load(example(), {.threads = 3}), SURESHOT_OK) << sureshot_last_error(); }
  void TearDown() override { sureshot_free(model); }

  void write(const Manifest& manifest, const Weights& weights = {}) const {
    write_artifact(path, manifest, std::as_bytes(std::span(kTrampoline)),
                   [&](const WeightSink& append) { append(std::as_bytes(std::span(&weights, 1))); });
  }

  sureshot_status load(const Manifest& manifest, const sureshot_options& options = {}) {
    write(manifest);
    sureshot_free(model);
    return sureshot_load(path.c_str(), &options, &model);
  }

  template <typename Edit>
  std::string run_with(const Edit& edit) const {
    Call call(model, 1);
    edit(call);
    return call.run();
  }

  TemporaryFolder folder;
  std::string path = folder / "model.sshot";
  sureshot_model* model = nullptr;
};

TEST_F(CApi, DescribesTheModel) {
  size_t count = 0;
  const sureshot_tensor input = sureshot_inputs(model, &count)[0];
  EXPECT_EQ(count, 2);
  EXPECT_STREQ(input.name, "indices");
  EXPECT_STREQ(input.dtype, "int64");
  EXPECT_THAT(std::vector(input.shape, input.shape + input.rank), ElementsAre(kSize));
  EXPECT_EQ(input.bytes, kSize * 8);
  EXPECT_EQ(sureshot_threads(model), std::min(3, sureshot_usable_cpus()));
  EXPECT_EQ(sureshot_info(model), to_json_text(example()));
}

TEST_F(CApi, MatchesTensorsByName) {
  Call call(model, 3);
  call.indices.fill(1);
  call.inputs[1].name = "factors";
  std::swap(call.inputs[0], call.inputs[1]);
  std::swap(call.outputs[0], call.outputs[1]);
  ASSERT_EQ(call.run(), "");
  EXPECT_THAT(call.y, Each(60));
}

TEST_F(CApi, RefusesWrongTensors) {
  EXPECT_EQ(
      run_with([](Call& c) { c.inputs[0].name = "ids"; }),
      R"(there is no input "ids"; the model's inputs are "indices" (int64 [64]), "factors:0" (float32 [2]))");
  EXPECT_THAT(run_with([](Call& c) { c.inputs.pop_back(); }), HasSubstr(R"("factors:0" is missing)"));
  EXPECT_THAT(run_with([](Call& c) { c.inputs[1] = c.inputs[0]; }), HasSubstr("given twice"));
  EXPECT_THAT(run_with([](Call& c) { c.inputs[0].dtype = "int32"; }), HasSubstr("wrong type: it is int32"));
  EXPECT_THAT(run_with([](Call& c) { c.inputs[0].rank = 0; }), HasSubstr("wrong shape: it is int64 []"));
  EXPECT_THAT(run_with([](Call& c) { c.inputs[0].name = nullptr; }), HasSubstr("null name"));
  EXPECT_THAT(run_with([](Call& c) { c.outputs[0].data = nullptr; }), HasSubstr("no data"));
  EXPECT_THAT(run_with([](Call& c) { c.outputs[0].bytes = 8; }), HasSubstr("has 8 bytes"));
  EXPECT_THAT(run_with([](Call& c) { c.inputs[0].data = reinterpret_cast<char*>(c.indices.data()) + 4; }),
              HasSubstr("not aligned"));
  EXPECT_EQ(sureshot_run(nullptr, nullptr, 0, nullptr, 0), SURESHOT_REFUSED);
  EXPECT_EQ(sureshot_run(model, nullptr, 2, nullptr, 2), SURESHOT_REFUSED);
}

TEST_F(CApi, AnIndexOutOfRangeNamesItsNodeAndSpoilsNothing) {
  Call call(model, 1);
  call.indices.back() = 2;
  EXPECT_THAT(call.run(), testing::AllOf(HasSubstr("out of range"), HasSubstr("\"/embed/Gather\"")));
  call.indices.back() = 0;
  ASSERT_EQ(call.run(), "");
  EXPECT_THAT(call.y, Each(10));
}

class CApiWithArenas : public CApi, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(AtMost, CApiWithArenas, testing::Values(1, 2, 6));

TEST_P(CApiWithArenas, SeveralThreadsRunOneModel) {
  ASSERT_EQ(load(example(), {.threads = 3, .max_concurrency = GetParam()}), SURESHOT_OK);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([this, caller] {
      Call call(model, static_cast<float>(caller));
      for (int run = 0; run < 100; ++run) {
        const int index = (run + caller) % 2;
        call.indices.fill(index);
        ASSERT_EQ(call.run(), "");
        ASSERT_THAT(call.y, Each(10 * (index + 1) * caller));
      }
    });
  }
}

TEST_F(CApi, Profiles) {
  const Call call(model, 1);
  std::array<int64_t, 2> times{};
  const auto profile = [&](size_t count) {
    return sureshot_profile(model, call.inputs.data(), 2, call.outputs.data(), 2, times.data(), count);
  };
  EXPECT_EQ(profile(1), SURESHOT_REFUSED);
  ASSERT_EQ(profile(2), SURESHOT_OK);
  EXPECT_THAT(times, Each(testing::Gt(0)));
}

TEST_F(CApi, OutlivesItsFile) {
  const std::string original = test::read_text(path);
  write(example(), {.table = {7, 7}});
  const Call call(model, 1);
  ASSERT_EQ(call.run(), "");
  EXPECT_THAT(call.y, Each(10));
  ASSERT_EQ(sureshot_save(model, path.c_str()), SURESHOT_OK);
  EXPECT_TRUE(test::read_text(path) == original);
}

TEST_F(CApi, ABetterTargetNeedNotHaveAllThatTheFirstHas) {
  Manifest manifest = example();
  manifest.better_targets = {manifest.target};
  manifest.target.features.emplace_back("future");
  for (auto& kernel : manifest.kernels) kernel.target = 1;
  EXPECT_EQ(load(manifest), SURESHOT_OK);
}

TEST_F(CApi, NamesMissingFeaturesInPlaceOfRunning) {
  Manifest manifest = example();
  manifest.target.features.emplace_back("future");
  EXPECT_EQ(load(manifest), SURESHOT_REFUSED);
  EXPECT_EQ(model, nullptr);
  EXPECT_THAT(sureshot_last_error(), HasSubstr("this CPU lacks future"));

  ASSERT_EQ(load(manifest, {.allow_foreign_target = true}), SURESHOT_OK);
  EXPECT_THAT(Call(model, 1).run(), HasSubstr("this CPU lacks future"));
}

TEST_F(CApi, RefusesWhatItCannotProvide) {
  EXPECT_EQ(load(example(), {.threads = -1}), SURESHOT_REFUSED);
  Manifest manifest = example();
  manifest.arena_bytes = int64_t{1} << 62;
  EXPECT_EQ(load(manifest), SURESHOT_OUT_OF_MEMORY);
}

TEST_F(CApi, FreeingUnmapsTheFile) {
  ASSERT_EQ(Call(model, 1).run(), "");
  ASSERT_THAT(test::read_text("/proc/self/maps"), HasSubstr(path));
  sureshot_free(std::exchange(model, nullptr));
  EXPECT_THAT(test::read_text("/proc/self/maps"), testing::Not(HasSubstr(path)));
}

}  // namespace
}  // namespace sureshot::artifact
