// What the predictor is asked about fusion and layouts, with judges that want one answer or another.

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "graph/evaluate.h"
#include "passes/choose_algorithms.h"
#include "passes/choose_layouts.h"
#include "te/form_of.h"
#include "tests/common/compare.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

Judge judging(const std::function<double(const te::Kernel&)>& time) {
  return [time](std::span<const te::Kernel> kernels) {
    std::vector<double> times;
    std::ranges::transform(kernels, std::back_inserter(times), time);
    return times;
  };
}

const Judge kByLaunches = judging([](const te::Kernel&) { return 1; });
const Judge kBySteps = judging([](const te::Kernel& kernel) {
  return static_cast<double>(kernel.program.steps_of(kernel.program.stages.front()).value());
});
const Judge kByChance = judging([](const te::Kernel& kernel) {
  return std::exp2(static_cast<double>(std::hash<std::string>()(to_string(kernel)) % 20));
});

int64_t count_nodes(const Graph& graph) {
  return std::ranges::count_if(graph.values, [](const Value& value) { return value.node() != nullptr; });
}

class Layouts : public testing::Test {
 protected:
  Tensor input(const Shape& shape) { return builder_.input("x", DType::F32, shape); }
  Tensor weights(const Shape& shape) {
    return builder_.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  /// The pass's result for the graph with this output, which must compute what the graph does.
  Graph checked(const Tensor& output, const std::function<Graph(Graph)>& pass) {
    Graph graph = builder_.graph();
    graph.outputs.push_back({"y", output.id()});
    Graph changed = pass(fuse_layers(graph, {}));
    verify(changed);
    const std::vector<Bytes> inputs = random_inputs(graph, random_);
    EXPECT_TRUE(are_close(DType::F32, evaluate(changed, inputs).front().span(),
                          evaluate(graph, inputs).front().span(), 1e-5));
    return changed;
  }

  Graph arranged(const Tensor& output, const Judge& judge) {
    return checked(output, [&](Graph graph) { return choose_layouts(std::move(graph), true, judge); });
  }

  Builder builder_;
  Random random_{0};
};

TEST_F(Layouts, ATransposedConvolutionIsFusedOnlyIfThatIsPredictedToPay) {
  const ops::Window window{.size = 4, .stride = 2, .pad_before = 1, .pad_after = 1};
  const Tensor y = ops::conv_transpose(input({1, 4, 5, 5}), weights({4, 16, 4, 4}), {}, {window, window}, 1);
  const Judge for_products = judging([](const te::Kernel& kernel) {
    const std::optional<te::Pointwise> form = te::match_pointwise(kernel);
    return form && te::find_all(form->term, te::Op::Mod).empty() ? 1 : 100;
  });
  EXPECT_EQ(count_nodes(arranged(y, for_products)), 2);
  EXPECT_EQ(count_nodes(arranged(y, kByLaunches)), 1);
}

TEST_F(Layouts, AnOutputMayBeComputedInAnotherOrderAndCopied) {
  const Tensor y = ops::conv(input({1, 8, 12, 12}), weights({16, 8, 1, 1}), {}, {{}, {}}, 1);
  const Judge against_scatters = judging([](const te::Kernel& kernel) {
    const std::optional<te::Contraction> form = te::match_contraction(kernel);
    return form && form->columns.back() != form->axes.back() ? 100 : 1;
  });
  EXPECT_EQ(count_nodes(arranged(y, against_scatters)), 2);
  EXPECT_EQ(count_nodes(arranged(y, kByLaunches)), 1);
}

TEST_F(Layouts, AnyChoiceKeepsTheResult) {
  const ops::Window same{.size = 3, .pad_before = 1, .pad_after = 1};
  Tensor x = input({1, 3, 18, 20});
  for (const int64_t filters : {3, 9, 2, 1}) {
    const Tensor blurred = ops::conv(x, weights({x.dim(1), 1, 3, 3}), {}, {same, same}, x.dim(1).value());
    x = ops::conv(ops::concat({ops::max_pool(blurred, {same, same}), x}, 1),
                  weights({filters, x.dim(1) * 2, 3, 3}), {}, {same, same}, 1);
    arranged(x, kByChance);
  }
}

TEST_F(Layouts, ALargePoolGoesAlongOneAxisAtATime) {
  const ops::Window wide{.size = 5, .stride = 2, .pad_before = 2, .pad_after = 1};
  const ops::Window dilated{.size = 4, .dilation = 2, .pad_after = 3};
  const Tensor x = input({1, 2, 9, 11, 10});
  const auto separated = [](Graph graph) {
    return choose_algorithms(std::move(graph), {.separable = true}, kBySteps);
  };
  EXPECT_EQ(count_nodes(checked(ops::max_pool(x, {wide, dilated, wide}), separated)), 3);
  EXPECT_EQ(count_nodes(checked(ops::average_pool(x, {wide, {}, dilated}, false), separated)), 2);
}

}  // namespace
}  // namespace sureshot::test
