#include "tuner/layer.h"

#include <gmock/gmock.h>

#include "support/json.h"
#include "te/flatten.h"
#include "te/form_of.h"
#include "te/interpreter.h"
#include "te/resize.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_convolution.h"
#include "tuner/perturb.h"

namespace sureshot::tuner {
namespace {

using test::Random;
using testing::ElementsAre;

/// A convolution and its ReLU, between others.
Graph convolution(int64_t batch, int64_t side, int64_t channels, int64_t filters, int64_t stride,
                  int64_t groups) {
  Random random(0);
  Builder builder;
  const auto convolve = [&](const Tensor& x, int64_t count, const ops::Window& window, int64_t parts) {
    const Shape shape{count, x.dim(1).value() / parts, window.size, window.size};
    const Bytes weights = random.elements(DType::F32, element_count(shape).value());
    return ops::conv(x, builder.constant(DType::F32, shape, weights), std::nullopt, {window, window}, parts);
  };
  Tensor x = convolve(builder.input("x", DType::F32, {batch, 3, side, side}), channels, {.size = 1}, 1);
  x = ops::relu(convolve(x, filters, {.size = 3, .stride = stride, .pad_before = 1, .pad_after = 1}, groups));
  builder.output("y", convolve(x, 2, {.size = 1}, 1));
  return std::move(builder).finish();
}

Layer middle_of(const Graph& graph) { return layers_of(graph, {}).at(1).layer; }

te::Kernel with_extents(const te::Kernel& kernel, const std::map<int64_t, int64_t>& changes) {
  std::vector<int64_t> extents = values_of(kernel.program.extents);
  for (int64_t& extent : extents) extent = changes.contains(extent) ? changes.at(extent) : extent;
  return te::resized(kernel, extents).value();
}

TEST(Resize, GivesTheKernelThatTheCompilerMakesAtThoseSizes) {
  const auto layer = [](auto... sizes) { return middle_of(convolution(sizes...)).kernel; };
  EXPECT_EQ(with_extents(layer(1, 14, 16, 24, 1, 1), {{14, 9}, {16, 40}, {24, 7}}), layer(1, 9, 40, 7, 1, 1));
  EXPECT_EQ(with_extents(layer(1, 14, 16, 24, 2, 1), {{7, 11}}), layer(1, 22, 16, 24, 2, 1));
  EXPECT_EQ(with_extents(layer(1, 13, 16, 24, 2, 1), {{7, 5}}), layer(1, 9, 16, 24, 2, 1));
  EXPECT_EQ(with_extents(layer(1, 14, 16, 24, 1, 4), {{24, 42}}), layer(1, 14, 28, 42, 1, 7));
  EXPECT_EQ(te::flatten(te::batched(layer(1, 14, 16, 24, 1, 1), 3)), te::flatten(layer(3, 14, 16, 24, 1, 1)));
  EXPECT_EQ(te::batched(layer(2, 14, 16, 24, 2, 4), 3), layer(6, 14, 16, 24, 2, 4));
}

TEST(Resize, KeepsWindowsAndTheWidthOfGroups) {
  // The axes are the image, filters, two of pixels, a group's channels, and two of taps.
  EXPECT_THAT(te::granules_of(middle_of(convolution(1, 14, 16, 24, 1, 4)).kernel),
              ElementsAre(0, 6, 1, 1, 0, 0, 0));
}

TEST(Resize, RefusesToLoadBeforeAnOperandsStart) {
  const te::Stage reverse{.axes = {0}, .body = te::load(0, DType::F32, {9 - te::var(0)})};
  const te::Operand line = te::dense_operand(DType::F32, {10});
  EXPECT_FALSE(te::resized({{line}, line, {{10}, {reverse}}}, std::array<int64_t, 1>{11}));
}

TEST(Layers, GiveBackTheKernelsOfTheirNetwork) {
  const CompileJob job{.target = find_target("x86-64-v3"), .options = {.as_written = true}};
  const Graph graph = convolution(1, 6, 512, 16, 2, 1);  // with padded rows
  const std::vector<Launch> launches = prepare(graph, job).pipeline.launches;
  const std::vector<FoundLayer> found = layers_of(graph, job);
  ASSERT_EQ(found.size(), launches.size());
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_THAT(kernels_of(found[i].layer, job, false), ElementsAre(launches[i].kernel));
  EXPECT_NE(kernels_of(found[0].layer, job, true).at(0), launches[0].kernel);
  EXPECT_EQ(kernels_of(found[1].layer, job, true).at(0), launches[1].kernel);
}

/// The interpreter reports an index outside its axis as a bug. It computes corners and random elements.
void expect_loads_in_range(const te::Kernel& kernel, Random& random) {
  constexpr int kElements = 12;
  std::vector<std::vector<std::byte>> zeros;
  std::vector<const std::byte*> inputs;
  for (const te::Operand& input : kernel.inputs)
    inputs.push_back(zeros.emplace_back(input.span() * size_of(input.type)).data());
  te::Interpreter interpreter(kernel, inputs);
  for (int i = 0; i < kElements; ++i) {
    std::vector<int64_t> point;
    for (const int64_t extent : values_of(kernel.output.shape))
      point.push_back(i < 2 ? i * (extent - 1)
                            : random.among<int64_t>({0, extent - 1, random.between(0, extent - 1)}));
    ASSERT_NO_THROW(interpreter.element(point));
  }
}

// --gtest_random_seed=N draws other graphs.
TEST(PerturbedLayers, VerifyStayInsideTheirOperandsAndKeepTheirForm) {
  constexpr int kGraphs = 150;
  const int first = GTEST_FLAG_GET(random_seed) * kGraphs;
  test::BiasedJudge judge;
  const CompileJob job{.target = find_target("x86-64-v3"), .judge = &judge};
  std::set<size_t> forms_resized;
  for (int seed = first; seed < first + kGraphs; ++seed) {
    Random random(seed);
    const Graph graph = seed % 10 == 0   ? test::random_attention(random)
                        : seed % 10 == 1 ? test::random_convolution(random)
                                         : test::RandomGraph(seed).build();
    for (const auto& [layer, sources] : layers_of(graph, job)) {
      ASSERT_EQ(nlohmann::json(layer).get<Layer>(), layer);
      const te::Kernel nearby = with_nearby_sizes(layer.kernel, random.engine);
      const te::Kernel stacked = te::batched(nearby, random.between(1, 3));
      SCOPED_TRACE(fmt::format("seed {}\n{}became\n{}", seed, to_string(layer.kernel), to_string(stacked)));
      const size_t form = te::form_of(te::flatten(layer.kernel)).index();
      ASSERT_EQ(te::form_of(te::flatten(nearby)).index(), form);
      if (nearby != layer.kernel) forms_resized.insert(form);

      std::vector<te::Kernel> kernels = kernels_of({stacked, layer.given}, job, random.one_in(2));
      ASSERT_FALSE(kernels.empty());
      kernels.push_back(stacked);
      for (const te::Kernel& kernel : kernels) {
        te::verify(kernel);
        ASSERT_NO_FATAL_FAILURE(expect_loads_in_range(kernel, random));
      }
    }
  }
  EXPECT_GE(forms_resized.size(), 4);  // attention, contractions, rows and pointwise kernels
}

}  // namespace
}  // namespace sureshot::tuner
