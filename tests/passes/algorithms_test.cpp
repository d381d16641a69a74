// Rewrites that do less arithmetic, each against the interpreter on the graph as it was written.

#include <gtest/gtest.h>

#include "driver/compile.h"
#include "graph/evaluate.h"
#include "passes/toom_cook.h"
#include "support/json.h"
#include "te/flatten.h"
#include "te/interpreter.h"
#include "te/serialize.h"
#include "te/transform.h"
#include "tests/common/compare.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {
namespace {

TEST(ToomCook, CorrelatesExactlyForEachCountOfPointsAndTaps) {
  for (const int64_t points : ToomCook::kPointCounts) {
    for (int64_t taps = 2; taps < points; ++taps) {
      const ToomCook f(points + 1 - taps, taps);
      for (size_t output = 0; output < f.result.size(); ++output) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          for (int64_t input = 0; input < points; ++input) {
            double share = 0;
            for (int64_t i = 0; i < points; ++i)
              share += f.result[output][i] * f.weights[i][tap] * f.data[i][input];
            EXPECT_NEAR(share, input == output + tap ? 1 : 0, 1e-12);
          }
        }
      }
    }
  }
}

TEST(Tables, MeanTheSameToTheInterpreterTheSketchAndARecord) {
  const std::vector<std::vector<double>> matrix{{1, 0, -2}, {0.5, 3, 0}};
  const te::Expr data = te::load(0, DType::F32, {floor_div(te::var(0), 2), te::var(2), te::var(1)});
  const te::Stage stage{
      {0, 1}, {2}, te::Reducer::Sum, te::entry_of(matrix, mod(te::var(0), 2), te::var(2)) * data};
  const te::Kernel kernel = te::flatten({{te::dense_operand(DType::F32, {2, 3, 2})},
                                         te::dense_operand(DType::F32, {3, 2}),
                                         {{3, 2, 3}, {stage}}});

  const std::vector<float> input{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  std::vector<float> output(6);
  te::interpret(kernel, std::array{std::as_bytes(std::span(input)).data()},
                std::as_writable_bytes(std::span(output)).data());
  EXPECT_EQ(output, (std::vector<float>{-9, -10, 9.5, 13, -15, -16}));
  EXPECT_EQ(te::match_transform(kernel).value().matrices.at(0).rows, matrix);
  EXPECT_EQ(nlohmann::json(kernel).get<te::Kernel>(), kernel);
}

class Algebra : public testing::Test {
 protected:
  Tensor image(int64_t side) { return builder_.input("x", DType::F32, {2, 6, side, side}); }

  Tensor weights(const Shape& shape) {
    return builder_.constant(DType::F32, shape, random_.elements(DType::F32, element_count(shape).value()));
  }

  Tensor conv(const Tensor& x, const ops::Window& window, bool has_bias = true) {
    return ops::conv(x, weights({5, x.dim(1), window.size, window.size}),
                     has_bias ? std::optional(weights({5})) : std::nullopt, {window, window}, 1);
  }

  /// The work that is left, over that as written.
  double share_of_work(const std::vector<Tensor>& outputs) {
    for (const Tensor& output : outputs) builder_.output(std::to_string(output.id()), output);
    const Graph& graph = builder_.graph();
    const Prepared rewritten = prepare(graph, {});
    const std::vector<Bytes> inputs = random_inputs(graph, random_);
    const std::vector<Bytes> expected = evaluate(graph, inputs);
    const std::vector<Bytes> got = evaluate(rewritten.graph, inputs);
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(are_close(DType::F32, got[i].span(), expected[i].span(), 1e-4));
    return flops_of(rewritten) / flops_of(prepare(graph, {.options = {.as_written = true}}));
  }

  static inline const ops::Window kHalving{.size = 2, .stride = 2};

 private:
  static double flops_of(const Prepared& prepared) {
    double flops = 0;
    for (const Launch& launch : prepared.pipeline.launches)
      flops += te::count_flops(launch.kernel.program).value();
    return flops;
  }

  Builder builder_;
  Random random_{0};
};

TEST_F(Algebra, AnAveragePoolMovesBeforeAPointwiseConvolutionAndItsBias) {
  EXPECT_LT(share_of_work(
                {ops::relu(ops::average_pool(conv(ops::relu(image(9)), {}), {kHalving, kHalving}, false))}),
            0.5);
}

TEST_F(Algebra, SoDoesAGlobalSum) {
  EXPECT_LT(share_of_work({ops::reduce_sum(conv(image(9), {}), {2, 3})}), 0.5);
}

TEST_F(Algebra, ASumOverTheFiltersStays) {
  EXPECT_EQ(share_of_work({ops::reduce_sum(conv(image(9), {}), {1, 2})}), 1);
}

TEST_F(Algebra, APoolStaysAfterAnActivation) {
  EXPECT_EQ(share_of_work({ops::average_pool(ops::relu(conv(image(8), {})), {kHalving, kHalving}, false)}),
            1);
}

TEST_F(Algebra, APoolThatMeetsPaddingStays) {
  const ops::Window padded{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 1};
  EXPECT_EQ(share_of_work({ops::average_pool(conv(image(8), {}), {padded, padded}, true)}), 1);
}

TEST_F(Algebra, APoolStaysAfterAProductWithAnotherReader) {
  const Tensor product = conv(image(8), {}, false);
  EXPECT_EQ(share_of_work({ops::average_pool(product, {kHalving, kHalving}, false), product}), 1);
}

TEST_F(Algebra, TapsThatOnlyMeetPaddingAreLeftOut) {
  EXPECT_LT(share_of_work({conv(image(7), {.size = 3, .dilation = 7, .pad_before = 7, .pad_after = 7})}),
            0.2);
}

TEST_F(Algebra, ATapThatMeetsOnePixelStays) {
  EXPECT_EQ(share_of_work({conv(image(7), {.size = 3, .dilation = 6, .pad_before = 6, .pad_after = 6})}), 1);
}

TEST_F(Algebra, WhatStridedReadersSkipIsNotComputed) {
  const Tensor x = image(9);
  const Tensor sum = ops::relu(ops::add(conv(x, {.size = 3, .pad_before = 1, .pad_after = 1}), conv(x, {})));
  const ops::Window skipping{.stride = 2, .pad_before = 1};
  EXPECT_LT(share_of_work({conv(sum, skipping), ops::max_pool(ops::slice(sum, {{2, 1, 4, 2}, {3, 3, 3, 2}}),
                                                              {kHalving, kHalving})}),
            0.3);
}

TEST_F(Algebra, WhatAnotherReaderTakesIsComputed) {
  const Tensor y = conv(image(8), {});
  EXPECT_EQ(
      share_of_work({conv(y, {.stride = 2}), ops::softmax(ops::slice(y, {{2, 1, 4, 2}, {3, 1, 4, 2}}), {1})}),
      1);
}

}  // namespace
}  // namespace sureshot::test
