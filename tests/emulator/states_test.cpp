// States whose tensors lie on the GPU.

#include "runtime/state.h"
#include "tests/emulator/small_model.h"

namespace sureshot::test {
namespace {

using artifact::Space;
using runtime::State;
using testing::ElementsAre;

/// Each run appends x to the state, or adds it to the second of three rows; and returns all rows.
class GpuStates : public SmallModel {
 protected:
  static constexpr int kFails = -1;

  GpuStates() {
    count_calls<&Driver::cuStreamBeginCapture_v2>(driver);
    count_calls<&Driver::cuGraphLaunch>(driver);
    count_calls<&Driver::cuMemcpyDtoDAsync_v2>(driver);
    count_calls<&Driver::cuMemAlloc_v2>(driver);
    count_calls<&Driver::cuMemFree_v2>(driver);
  }

  void load_model(bool appends) {
    const std::string source = std::string(R"(
      void show(Input<int, 4096> past, Output<int, 4096> y) { y[blockIdx.x] = past[blockIdx.x]; }
      void write(Input<int, 1> x, Output<int, 1> row, Global<unsigned, 1> status) {
        if (x[0] < 0) atomicOr(status + 0, 1u);
        row[0] )") + (appends ? "=" : "+=") +
                               " x[0]; }";
    const std::vector<Symbol> symbols{{.name = "length", .range = {0, 4000}}};
    const Dim past = appends ? dim_of(symbols, 0) : 3;
    const Dim first = appends ? past : 1;
    const Dim present = appends ? past + 1 : past;
    const artifact::Slice code{0, std::ssize(source)};
    artifact.code = Bytes(std::vector(source.begin(), source.end()));
    artifact.manifest = {
        .target = find_target("cuda:sm_80"),
        .inputs = {{"x", DType::I32, {}}, {"past", DType::I32, {past}}},
        .outputs = {{"y", DType::I32, {present}}, {"present", DType::I32, {present}}},
        .kernels =
            {{.tasks = 1, .buffers = {{Space::Input}, {Space::Input, 1, 0, first * 4}, {Space::Status}}},
             {.entry = 1, .tasks = present, .step = 1, .buffers = {{Space::Input, 1}, {Space::Output}}}},
        .cuda = artifact::CudaCode{.modules = {{.name = "write", .threads = 1, .source = code},
                                               {.name = "show", .threads = 1, .source = code}}},
        .symbols = appends ? symbols : std::vector<Symbol>(),
        .state = {{{.has_length = appends}}, {{0, 0, true, first * 4, first * 4 + 4}}}};
    verify(artifact.manifest, code.size);
    load();
    kind = std::make_shared<runtime::StateKind>(artifact.manifest, engine->state_memory());
  }

  /// Empty if it fails.
  std::vector<int> run(State& state, int x) {
    const sureshot_tensor given{"x", "int32"};
    context->sizes().read_from({&given, 1}, &state);
    std::vector<int> y(context->sizes().outputs()[0].shape[0]);
    context->inputs()[0] = {&x};
    context->outputs()[0] = {y.data()};
    context->state_update().attach(&state);
    if (context->run(nullptr) >= 0) {
      context->state_update().roll_back();
      return {};
    }
    context->state_update().commit();
    return y;
  }

  std::shared_ptr<const runtime::StateKind> kind;
};

TEST_F(GpuStates, AppendingCapturesNothingAndCopiesOnlyToDouble) {
  load_model(/*appends=*/true);
  State state(kind);
  std::vector<int> all;
  for (int i = 0; i < 256; ++i) ASSERT_EQ(run(state, all.emplace_back(i)), all);
  EXPECT_EQ(calls<&Driver::cuStreamBeginCapture_v2>, 0);
  EXPECT_EQ(calls<&Driver::cuMemcpyDtoDAsync_v2>, 8);
}

TEST_F(GpuStates, AGraphServesOnlyTheMemoryThatItWasMadeFor) {
  load_model(/*appends=*/false);
  State first(kind);
  State second(kind);
  for (int i = 1; i <= 20; ++i) ASSERT_THAT(run(first, 1), ElementsAre(0, i, 0));
  for (int i = 1; i <= 20; ++i) ASSERT_THAT(run(second, 100), ElementsAre(0, 100 * i, 0));
  EXPECT_THAT(run(first, 1), ElementsAre(0, 21, 0));
  EXPECT_EQ(calls<&Driver::cuStreamBeginCapture_v2>, 2);
  EXPECT_GT(calls<&Driver::cuGraphLaunch>, 20);
  first.reset();
  EXPECT_THAT(run(first, 5), ElementsAre(0, 5, 0));
}

TEST_F(GpuStates, AFailedRunIsUndone) {
  load_model(/*appends=*/false);
  State state(kind);
  EXPECT_THAT(run(state, kFails), ElementsAre());
  EXPECT_THAT(run(state, 5), ElementsAre(0, 5, 0));
  EXPECT_THAT(run(state, kFails), ElementsAre());
  EXPECT_THAT(run(state, 2), ElementsAre(0, 7, 0));
}

TEST_F(GpuStates, AreCopiedAndFreedAfterTheirEngine) {
  load_model(/*appends=*/true);
  {
    State state(kind);
    run(state, 1);
    run(state, 2);
    State other(state);
    other.truncate(1);
    EXPECT_THAT(run(other, 3), ElementsAre(1, 3));
    EXPECT_THAT(run(state, 4), ElementsAre(1, 2, 4));
    context.reset();
    engine.reset();
    kind.reset();
    EXPECT_EQ(State(state).tensors()[0].bytes, 12);
  }
  EXPECT_EQ(calls<&Driver::cuMemFree_v2>, calls<&Driver::cuMemAlloc_v2>);
}

}  // namespace
}  // namespace sureshot::test
