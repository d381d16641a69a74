#include "tests/common/random_graph.h"

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "graph/evaluate.h"
#include "passes/slice_weights.h"
#include "te/interpreter.h"
#include "tests/common/compare.h"
#include "tests/common/random_chains.h"

namespace sureshot::test {
namespace {

/// Interprets each launch on the storages that it names, and returns the outputs.
std::vector<Bytes> interpret(const Prepared& prepared, const std::vector<Bytes>& inputs) {
  std::vector<std::vector<std::byte>> memory;
  for (const auto& [kind, index, bytes] : prepared.pipeline.storages) {
    std::vector<std::byte>& block = memory.emplace_back(bytes, std::byte{0xff});
    if (kind == Storage::Kind::Input) std::ranges::copy(inputs[index].span(), block.begin());
    if (kind == Storage::Kind::Constant)
      std::ranges::copy(plain_bytes(prepared.graph[index]).span(), block.begin());
  }
  const auto address = [&](const Location& location) {
    return memory[location.storage].data() + location.offset;
  };
  for (const Launch& launch : prepared.pipeline.launches) {
    std::vector<const std::byte*> operands;
    std::ranges::transform(launch.inputs, std::back_inserter(operands), address);
    te::interpret(launch.kernel, operands, address(launch.output));
  }
  std::vector<Bytes> outputs;
  for (size_t i = 0; i < memory.size(); ++i) {
    if (prepared.pipeline.storages[i].kind == Storage::Kind::Output) outputs.emplace_back(memory[i]);
  }
  return outputs;
}

// --gtest_random_seed=N draws other graphs.
void check_graphs(int count, const std::function<Prepared(const Graph&, Random&)>& prepare) {
  const int first = GTEST_FLAG_GET(random_seed) * count;
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Graph graph = RandomGraph(seed).build();
    Random random(seed);
    const std::vector<Bytes> inputs = random_inputs(graph, random);

    const Prepared prepared = prepare(graph, random);
    const std::vector<Bytes> expected = evaluate(graph, inputs);
    const std::vector<Bytes> got = interpret(prepared, inputs);
    ASSERT_EQ(got.size(), expected.size());
    for (size_t i = 0; i < got.size(); ++i) {
      ASSERT_TRUE(are_close(DType::F32, got[i].span(), expected[i].span(), 1e-4))
          << to_string(graph) << to_string(prepared.pipeline);
    }
  }
}

TEST(RandomGraphs, ComputeTheSameAfterEveryPass) {
  check_graphs(600, [](const Graph& graph, Random&) { return prepare(graph, {}); });
}

TEST(RandomGraphs, ComputeTheSameInStrips) {
  check_graphs(400, [](const Graph& graph, Random& random) { return prepare_in_strips(graph, random); });
}

TEST(RandomGraphs, ComputeTheSameWithTheirWeightsInSlices) {
  int sliced = 0;
  check_graphs(300, [&](const Graph& imported, Random& random) {
    const Graph whole = prepare(imported, {}).graph;
    Graph graph = slice_weights(whole, random.among({64, 256, 1024}));
    sliced += graph.size() > whole.size();
    Pipeline pipeline = assign_views(graph, {});
    return Prepared{std::move(graph), std::move(pipeline)};
  });
  EXPECT_GT(sliced, 50);
}

}  // namespace
}  // namespace sureshot::test
