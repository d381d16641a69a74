#include <gmock/gmock.h>

#include <numeric>

#include "driver/compile.h"
#include "pipeline/select.h"
#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "support/atomic_file.h"
#include "support/mapped_file.h"
#include "tests/common/random_attention.h"
#include "tests/common/random_convolution.h"
#include "tests/support/files.h"
#include "tuner/borrow.h"
#include "tuner/pickers.h"
#include "tuner/train.h"

namespace sureshot::tuner {
namespace {

using test::IsRefused;
using testing::HasSubstr;

class Tuner : public testing::Test {
 protected:
  Tuner() {
    Builder builder;
    builder.output(
        "y", ops::matmul(builder.input("a", DType::F32, {64, 96}), builder.input("b", DType::F32, {96, 80})));
    kernel = prepare(std::move(builder).finish(), {}).pipeline.launches.at(0).kernel;
    space = space_of(kernel, target);
  }

  /// Timings of a machine on which the estimate is right, except that tiles of three rows are five times as
  /// fast.
  std::vector<KernelTimings> timings(int64_t fast_rows = 3, size_t count = 800) const {
    std::mt19937_64 random(0);
    KernelTimings result{kernel, target};
    for (const Point& point : space->sample(count, random)) {
      const Schedule schedule = space->schedule_at(point);
      const double factor = schedule.knobs.at("rows") == fast_rows ? 0.2 : 1;
      result.timings.push_back({schedule, space->analyze(point).estimate_us * factor});
    }
    return {result};
  }

  int64_t picked_rows(PredictingPicker& picker) const {
    return space->schedule_at(picker.rank(kernel, *space).front().point).knobs.at("rows");
  }

  Target target = find_target("x86-64-v3");
  te::Kernel kernel;
  std::unique_ptr<Space> space;
  TemporaryFolder folder;
};

TEST_F(Tuner, LearnsWhatTheEstimateMissesAndKeepsItInAFile) {
  PredictingPicker estimate({});
  ASSERT_NE(picked_rows(estimate), 3);
  write_predictor(folder / "p", train(timings()));
  PredictingPicker trained({read_predictor(folder / "p")});
  EXPECT_EQ(picked_rows(trained), 3);
  EXPECT_TRUE(trained.warnings().empty());
}

TEST_F(Tuner, EachOptimizerFindsWhatTheShortlistMissesAndDoesSoAgain) {
  // The cost grows with each knob that is unlike a schedule which the estimate thinks slow.
  std::mt19937_64 random(1);
  const Point goal = std::ranges::max(space->sample(50, random), {},
                                      [&](const Point& p) { return space->analyze(p).estimate_us; });
  const CostFunction cost = [&](std::span<const Point> points, std::span<const Analysis>) {
    std::vector<double> costs;
    for (const Point& point : points) {
      EXPECT_TRUE(space->is_valid(point));
      costs.push_back(std::inner_product(point.begin(), point.end(), goal.begin(), 1.0, std::plus(),
                                         std::not_equal_to()));
    }
    return costs;
  };
  for (const Optimizer optimizer : {Optimizer::Climbing, Optimizer::Annealing, Optimizer::Genetic}) {
    const std::vector<Candidate> found = search(*space, cost, optimizer);
    EXPECT_LE(found.front().cost, 2) << "more than one knob is off";
    EXPECT_TRUE(std::ranges::is_sorted(found, {}, &Candidate::cost));
    EXPECT_TRUE(
        std::ranges::equal(found, search(*space, cost, optimizer), {}, &Candidate::point, &Candidate::point));
  }
}

TEST_F(Tuner, TrustsItsTreesLessOnVectorsOfAnotherWidth) {
  write_predictor(folder / "p", train(timings()));
  const auto trust_on = [&](const std::string& name) {
    return as_trusted_on(read_predictor(folder / "p"), find_target(name)).models.at("contraction").trust;
  };
  EXPECT_EQ(trust_on("x86-64-v3"), 1);
  EXPECT_LT(trust_on("x86-64-v4"), 0.5);
}

TEST_F(Tuner, SkipsStaleTimings) {
  std::vector<KernelTimings> data = timings();
  const std::vector<uint8_t> expected = to_bytes(train(data));
  Timing stale{data[0].timings[0].schedule, 1e-3};
  ++stale.schedule.version;
  data[0].timings.push_back(stale);
  EXPECT_EQ(to_bytes(train(data)), expected);
  data[0].timings = {stale};
  EXPECT_TRUE(train(data).models.empty());
}

TEST_F(Tuner, AdaptingUnlearnsAndLeavesTheOriginalAlone) {
  const Predictor original = train(timings(3));
  PredictingPicker adapted({adapt(original, timings(2, 3000))});
  EXPECT_EQ(picked_rows(adapted), 2);
  PredictingPicker unchanged({original});
  EXPECT_EQ(picked_rows(unchanged), 3);
}

TEST_F(Tuner, AKernelsOwnTimingsSteerTheSearch) {
  const CostFunction cost = refit(*space, nullptr, timings(3, 200)[0].timings);
  EXPECT_EQ(space->schedule_at(search(*space, cost, Optimizer::Annealing).front().point).knobs.at("rows"), 3);
}

TEST_F(Tuner, ASpacesSizeCountsWhatCanBeDrawn) {
  std::mt19937_64 random(0);
  EXPECT_EQ(space->size(), space->sample(SIZE_MAX, random).size());
}

TEST_F(Tuner, TheShippedPredictorStepsInForAStaleOne) {
  Predictor stale = train(timings());
  ++stale.models.at("contraction").sketch_version;
  PredictingPicker both({stale, shipped_predictor(Machine::Cpu)});
  PredictingPicker shipped({shipped_predictor(Machine::Cpu)});
  EXPECT_EQ(both.rank(kernel, *space).front().point, shipped.rank(kernel, *space).front().point);
  EXPECT_THAT(both.warnings(), testing::ElementsAre(HasSubstr("the shipped one picks")));
}

/// A product of few rows in half, which three sketches can run.
class Sketches : public testing::Test {
 protected:
  Sketches() {
    Builder builder;
    const Tensor weights =
        builder.constant(DType::F32, {256, 80}, test::Random(0).elements(DType::F32, 256 * 80));
    builder.output("y", ops::matmul(builder.input("x", DType::F32, {4, 256}), weights));
    kernel =
        prepare(std::move(builder).finish(), {target, te::Precision::Fp16}).pipeline.launches.at(0).kernel;
    spaces = spaces_of(kernel, target);
  }

  /// Of the first spaces, each of which takes its factor times its estimate.
  Predictor trained(std::vector<double> factors) const {
    std::mt19937_64 random(0);
    KernelTimings data{kernel, target};
    for (size_t i = 0; i < factors.size(); ++i) {
      const Space& space = *spaces.at(i);
      for (const Point& point : space.sample(60, random))
        data.timings.push_back({space.schedule_at(point), factors[i] * space.analyze(point).estimate_us});
    }
    return train({&data, 1});
  }

  Target target = find_target("cuda:sm_90");
  te::Kernel kernel;
  std::vector<std::unique_ptr<Space>> spaces;
};

TEST_F(Sketches, EachLearnsFromItsOwnTimingsOfOneKernel) {
  const std::vector factors{4.0, 0.25, 1.5};
  const Predictor predictor = trained(factors);
  EXPECT_THAT(timed_sketches({&predictor, 1}),
              testing::ElementsAre("cuda_matvec", "cuda_mma", "cuda_tensor"));
  PredictingPicker picker({predictor});
  for (size_t i = 0; i < spaces.size(); ++i) {
    const Pick pick = picker.rank(kernel, *spaces[i]).front();
    EXPECT_NEAR(pick.predicted_us / spaces[i]->analyze(pick.point).estimate_us / factors[i], 1, 0.1);
  }
}

TEST_F(Sketches, APredictorIsStaleOnlyForThoseThatHaveBeenTimed) {
  const auto warnings_with = [&](const Predictor& own) {
    PredictingPicker picker({own, trained({1})});
    for (const std::unique_ptr<Space>& space : spaces) picker.model_for(*space);
    return picker.warnings();
  };
  EXPECT_THAT(warnings_with(trained({1})), testing::IsEmpty());
  Predictor stale = trained({1, 1});
  ++stale.models.at("cuda_mma").sketch_version;
  EXPECT_THAT(warnings_with(stale), testing::ElementsAre(HasSubstr("cuda_mma sketch, so the analytical")));
}

TEST_F(Tuner, RefusesADamagedPredictor) {
  write_predictor(folder / "p", train(timings()));
  const Bytes whole = map_file(folder / "p");
  write_file(folder / "short", whole.span().first(whole.size() / 2));
  EXPECT_THAT([&] { read_predictor(folder / "short"); }, IsRefused("cut short"));

  std::vector<std::byte> changed(whole.span().begin(), whole.span().end());
  changed[changed.size() / 2] ^= std::byte{1};
  write_file(folder / "changed", changed);
  EXPECT_THAT([&] { read_predictor(folder / "changed"); }, IsRefused("damaged"));
}

// If this fails, a sketch has changed: retrain, as docs/training.md says.
TEST(ShippedPredictors, AreFreshForEverySketch) {
  test::BiasedJudge judge;  // it has the other algorithms chosen
  const std::set untimed{cpu::kDecodeAttention.name, cuda::kAttention.name,    cuda::kMma.name,
                         cuda::kMatvec.name,         cuda::kMmaAttention.name, cuda::kDecodeAttention.name};
  std::set<std::string_view> fresh = untimed;
  for (int seed = 0; seed < 120; ++seed) {
    const Target target = find_target(seed % 3 == 0 ? "x86-64-v3" : "cuda:sm_90");
    const Predictor& shipped = shipped_predictor(target.gpu ? Machine::Gpu : Machine::Cpu);
    const CompileJob job{.target = target,
                         .precision = seed % 3 == 1 ? te::Precision::Fp16 : te::Precision::Fp32,
                         .judge = &judge};
    test::Random random(seed);
    Graph graph = seed < 6    ? test::random_attention(random)
                  : seed < 12 ? test::random_convolution(random)
                              : test::RandomGraph(seed).build();
    for (const Launch& launch : prepare(std::move(graph), job).pipeline.launches) {
      for (const auto& space : spaces_of(launch.kernel, target)) {
        if (untimed.contains(space->sketch())) continue;
        const Analysis analysis = space->analyze(space->sample(1, random.engine).at(0));
        const Predictor::Model* model = shipped.model_for(*space, analysis);
        ASSERT_NE(model, nullptr) << space->sketch();
        const size_t unused = space->arithmetic() == Arithmetic::Plain ? analysis.type_features : 0;
        EXPECT_EQ(model->features.size() + unused, analysis.features.size()) << space->sketch();
        fresh.insert(space->sketch());
      }
    }
  }

  std::set<std::string_view> all;
  for (const Sketch& sketch : cpu::kSketches) all.insert(sketch.name);
  for (const Sketch& sketch : cuda::kSketches) all.insert(sketch.name);
  EXPECT_EQ(fresh, all);
}

/// Two families of cards, on which the estimate is right but for a factor that depends on the block's size.
Borrowing borrow_from(double second_familys_power) {
  std::vector<BorrowedTiming> timings;
  for (const auto& [family, power] : {std::pair{"first", 1.0}, {"second", second_familys_power}}) {
    for (int threads = 32; threads <= 1024; threads += 2) {
      const cuda::Work work{.blocks = 100, .threads = 1.0 * threads, .registers = 32, .operations = 10};
      const Gpu gpu = find_target("cuda:sm_90").gpu.value();
      timings.push_back(
          {family, family, gpu, work, cuda::analyze(work, gpu).estimate_us * std::pow(threads, -power)});
    }
  }
  return borrow(timings);
}

TEST(Borrowing, TrustsTreesOnlyIfTheyBeatTheEstimateOnCardsLeftOut) {
  EXPECT_GT(borrow_from(1).trust, 0);
  const Borrowing misled = borrow_from(-1);
  EXPECT_EQ(misled.trust, 0);
  EXPECT_FALSE(misled.predictor.models.at("cuda_contraction").trees);
}

}  // namespace
}  // namespace sureshot::tuner
