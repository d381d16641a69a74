// Random programs with branches, loops and sizes that values set. Each is compiled once, with random
// schedules, and checked for many inputs against a graph in which all that is decided.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "codegen/cuda/nvrtc.h"
#include "driver/compile.h"
#include "emulator/driver.h"
#include "runtime/engine.h"
#include "support/temporary_folder.h"
#include "tests/common/compare.h"
#include "tests/common/pickers.h"
#include "tests/common/random_script.h"

namespace sureshot::test {
namespace {

void check_run(runtime::Context& context, RandomScript& script) {
  RandomScript::Inputs inputs = script.draw_inputs();
  SCOPED_TRACE(fmt::format("{} rows, and the knobs {}", inputs.rows, fmt::join(inputs.knobs, ", ")));
  const std::array<int64_t, 3> dims{inputs.rows, RandomScript::kWidth, RandomScript::kKnobs};
  const std::array<sureshot_tensor, 2> given{
      {{"x", "float32", 2, dims.data(), inputs.matrix.size(), const_cast<std::byte*>(inputs.matrix.data())},
       {"knobs", "int64", 1, &dims[2], inputs.knobs.size() * sizeof(int64_t), inputs.knobs.data()}}};
  context.sizes().read_from(given);
  for (size_t i = 0; i < given.size(); ++i) context.inputs()[i] = {given[i].data};
  std::ranges::fill(context.outputs(), runtime::Binding());  // the run allocates them
  ASSERT_EQ(context.run(nullptr), -1);

  const std::vector<Bytes> expected = script.expected(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(context.sizes().outputs()[i].bytes, expected[i].size());
    const std::span got(static_cast<const std::byte*>(context.outputs()[i].data), expected[i].size());
    EXPECT_TRUE(are_close(DType::F32, got, expected[i].span(), 1e-4));
  }
}

void check_scripts(int count, const Target& target) {
  for (int seed = GTEST_FLAG_GET(random_seed) * count, end = seed + count; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomScript script(seed);
    Random random(seed);
    RandomPicker picker(random);
    const TemporaryFolder folder;
    compile(script.build(), {.target = target}, picker, folder / "model.sshot");
    const artifact::Artifact artifact = artifact::read_artifact(folder / "model.sshot");
    const auto engine = target.gpu ? runtime::cuda_engine(artifact, *sureshot_emulated_driver())
                                   : runtime::cpu_engine(artifact, 2);
    const auto context = engine->make_context();
    for (int run = 0; run < 6 && !testing::Test::HasFailure(); ++run) check_run(*context, script);
  }
}

// --gtest_random_seed=N draws other programs.
TEST(Scripts, OnTheCpu) { check_scripts(16, host_target()); }

TEST(Scripts, InEmulatedCuda) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  check_scripts(2, find_target("cuda:sm_90"));
}

}  // namespace
}  // namespace sureshot::test
