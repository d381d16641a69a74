// Random graphs with symbols, compiled once with random schedules, and run at many sizes between guard pages.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <bit>
#include <deque>

#include "codegen/cuda/nvrtc.h"
#include "driver/compile.h"
#include "emulator/driver.h"
#include "graph/evaluate.h"
#include "runtime/cuda/device.h"
#include "runtime/engine.h"
#include "support/temporary_folder.h"
#include "te/symbols.h"
#include "tests/common/compare.h"
#include "tests/common/guarded_run.h"
#include "tests/common/pickers.h"
#include "tests/common/random_open_graph.h"

namespace sureshot::test {
namespace {

/// A tensor with nothing to spare after it: on the host, or in the emulator's device memory, which the host
/// can read.
class Operand {
 public:
  Operand(std::span<const std::byte> bytes, const cuda::Device* gpu, Random& random)
      : host_(bytes, random.one_in(2)), bytes_(host_.bytes()) {
    if (gpu == nullptr || bytes.empty() || random.one_in(3)) return;
    on_gpu_ = gpu->allocate(std::ssize(bytes), "a test");
    bytes_ = {std::bit_cast<std::byte*>(on_gpu_.address), bytes.size()};
    std::ranges::copy(bytes, bytes_.begin());
  }

  runtime::Binding binding() const { return {bytes_.data(), on_gpu_.address != 0}; }
  std::span<const std::byte> bytes() const { return bytes_; }
  bool is_intact() const { return host_.is_intact(); }

 private:
  GuardedBuffer host_;
  std::span<std::byte> bytes_;
  cuda::Allocation on_gpu_;
};

void check_at(const Graph& graph, const std::vector<int64_t>& symbols, runtime::Context& context,
              const cuda::Device* gpu, Random& random) {
  SCOPED_TRACE(fmt::format("at {}", fmt::join(symbols, ", ")));
  std::vector<Bytes> inputs;
  std::vector<std::vector<int64_t>> shapes;
  std::vector<sureshot_tensor> given;
  std::deque<Operand> buffers;
  for (const Port& port : graph.inputs) {
    const Shape shape = te::fixed_at(graph[port.value].shape, symbols);
    inputs.push_back(random.elements(DType::F32, element_count(shape).value()));
    given.push_back(
        {port.name.c_str(), "float32", shape.size(), shapes.emplace_back(values_of(shape)).data()});
    context.inputs()[inputs.size() - 1] = buffers.emplace_back(inputs.back().span(), gpu, random).binding();
  }
  context.sizes().read_from(given);
  for (size_t i = 0; i < context.outputs().size(); ++i) {
    const std::vector room(context.sizes().outputs()[i].bytes, kPoison);
    context.outputs()[i] = buffers.emplace_back(room, gpu, random).binding();
    if (room.empty()) context.outputs()[i] = {};  // its size may have no top, so the run allocates it
  }
  ASSERT_EQ(context.run(nullptr), -1);

  const std::vector<Bytes> expected = evaluate(graph, inputs, symbols);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Operand& got = buffers[inputs.size() + i];
    ASSERT_TRUE(got.is_intact());
    ASSERT_EQ(context.sizes().outputs()[i].bytes, expected[i].size());
    const std::span result(static_cast<const std::byte*>(context.outputs()[i].data), expected[i].size());
    ASSERT_TRUE(are_close(DType::F32, result, expected[i].span(), 1e-4));
  }
}

/// Returns the sketches that it met.
std::set<std::string> check_graphs(int count, Target target) {
  std::set<std::string> sketches;
  BiasedJudge judge;
  const auto device =
      target.gpu ? std::make_unique<cuda::Device>(*sureshot_emulated_driver(), *target.gpu) : nullptr;
  for (int seed = GTEST_FLAG_GET(random_seed) * count, end = seed + count; seed < end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    RandomPicker picker(random);
    if (!target.gpu) target.vector_bytes = random.among({16, 32, 64});
    const Graph graph = RandomOpenGraph(seed).build();
    const TemporaryFolder folder;
    compile(graph, {.target = target, .judge = random.one_in(3) ? nullptr : &judge}, picker,
            folder / "model.sshot");
    const artifact::Artifact artifact = artifact::read_artifact(folder / "model.sshot");
    for (const artifact::Kernel& kernel : artifact.manifest.kernels) {
      if (!kernel.tasks.is_constant()) sketches.insert(kernel.name.substr(0, kernel.name.rfind('_')));
    }

    const auto engine = target.gpu ? runtime::cuda_engine(artifact, *sureshot_emulated_driver())
                                   : runtime::cpu_engine(artifact, 2);
    const auto context = engine->make_context();
    for (int run = 0; run < 5 && !testing::Test::HasFailure(); ++run) {
      std::vector<int64_t> symbols;
      for (const Symbol& symbol : graph.symbols) {
        const int64_t least = symbol.range.min;
        const int64_t most = symbol.usual.value_or(symbol.range.max);
        symbols.push_back(run == 0 || symbol.from_data ? least
                          : run == 1                   ? most
                                                       : random.between(std::max<int64_t>(least, 1), most));
      }
      check_at(graph, symbols, *context, device.get(), random);
    }
  }
  return sketches;
}

// --gtest_random_seed=N draws other graphs.
TEST(Ranges, OnTheCpu) {
  EXPECT_THAT(
      check_graphs(100, host_target()),
      testing::IsSupersetOf({"attention", "contraction", "map", "row", "sequential", "transform", "window"}));
}

TEST(Ranges, InEmulatedCuda) {
  if (!codegen::cuda::has_nvrtc()) GTEST_SKIP() << "the CUDA toolkit is not installed";
  EXPECT_GE(check_graphs(14, find_target("cuda:sm_90")).size(), 4);
}

}  // namespace
}  // namespace sureshot::test
