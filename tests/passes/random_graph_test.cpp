#include "tests/common/random_graph.h"

#include <gmock/gmock.h>

#include "driver/compile.h"
#include "graph/evaluate.h"
#include "passes/slice_weights.h"
#include "tests/common/compare.h"
#include "tests/common/interpret_pipeline.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_chains.h"
#include "tests/common/random_convolution.h"
#include "tests/common/random_script.h"
#include "tests/common/random_tied_layers.h"

namespace sureshot::test {
namespace {

/// A graph as it was imported, with inputs and the results that they must give at any later stage.
class Expectation {
 public:
  Expectation(const Graph& graph, Random& random)
      : inputs_(random_inputs(graph, random)), expected_(evaluate(graph, inputs_)) {}

  void check(const Graph& graph, const Pipeline* pipeline) const {
    const std::vector<Bytes> got =
        pipeline != nullptr ? PipelineInterpreter(graph, *pipeline).run(inputs_) : evaluate(graph, inputs_);
    ASSERT_EQ(got.size(), expected_.size());
    for (size_t i = 0; i < got.size(); ++i) {
      ASSERT_TRUE(are_close(DType::F32, got[i].span(), expected_[i].span(), 1e-4))
          << to_string(graph) << (pipeline != nullptr ? to_string(*pipeline) : "");
    }
  }

 private:
  std::vector<Bytes> inputs_;
  std::vector<Bytes> expected_;
};

// --gtest_random_seed=N draws other graphs.
void each_seed(int count, const std::function<void(int seed)>& check) {
  const int first = GTEST_FLAG_GET(random_seed) * count;
  for (int seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    check(seed);
  }
}

void check_graphs(int count, const std::function<Prepared(const Graph&, Random&)>& prepare) {
  each_seed(count, [&](int seed) {
    const Graph graph = RandomGraph(seed).build();
    Random random(seed);
    const Expectation expectation(graph, random);
    const Prepared prepared = prepare(graph, random);
    expectation.check(prepared.graph, &prepared.pipeline);
  });
}

TEST(RandomGraphs, ComputeTheSameAfterEveryPass) {
  BiasedJudge judge;
  std::set<std::string_view> at_work;
  each_seed(400, [&](int seed) {
    Random random(seed);
    Graph graph = seed % 40 == 0   ? random_convolution(random)
                  : seed % 40 == 1 ? random_attention(random)
                  : seed % 40 == 2 ? random_tied_layers(random)
                                   : RandomGraph(seed).build();
    const Expectation expectation(graph, random);
    std::string before = to_string(graph);
    const auto after_pass = [&](std::string_view pass, const Graph& now, const Pipeline* pipeline) {
      const std::string text = pipeline != nullptr ? to_string(*pipeline) : to_string(now);
      if (std::exchange(before, text) == text || HasFailure()) return;  // the interpreter is slow
      SCOPED_TRACE(testing::Message() << "after " << pass);
      at_work.insert(pass);
      expectation.check(now, pipeline);
    };
    prepare(std::move(graph),
            {.target = find_target("x86-64-v3"), .judge = &judge, .after_pass = after_pass});
  });
  EXPECT_THAT(at_work, testing::IsSupersetOf({"inline-views", "fold-constants", "tie-tables", "fold-scales",
                                              "trim-work", "share-inputs", "lay-out", "fuse", "algorithms",
                                              "views", "steps", "overwrite"}));
}

TEST(RandomGraphs, WithBranchesAndLoopsComputeWhatTheirUnrolledFormsDo) {
  each_seed(150, [&](int seed) {
    RandomScript script(seed);
    const Graph imported = script.build();
    const Prepared prepared = prepare(imported, {.target = find_target("x86-64-v3")});
    SCOPED_TRACE(to_string(prepared.graph) + to_string(prepared.pipeline));
    for (int run = 0; run < 4; ++run) {
      const RandomScript::Inputs inputs = script.draw_inputs();
      const std::vector<Bytes> expected = script.expected(inputs);
      for (const std::vector<Bytes>& got :
           {evaluate(imported, inputs.bytes(), {inputs.rows}),
            evaluate(prepared.graph, inputs.bytes(), {inputs.rows}),
            PipelineInterpreter(prepared.graph, prepared.pipeline, {inputs.rows}).run(inputs.bytes())}) {
        for (size_t i = 0; i < expected.size(); ++i) {
          ASSERT_EQ(got.at(i).size(), expected[i].size());
          ASSERT_TRUE(are_close(DType::F32, got[i].span(), expected[i].span(), 1e-4));
        }
      }
    }
  });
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
