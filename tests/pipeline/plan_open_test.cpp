// Plans for pipelines with random branches, loops and sizes. The kernels only mark the memory that they
// write.

#include "pipeline/plan_open.h"

#include <gmock/gmock.h>

#include "pipeline/prove_plan.h"
#include "tests/common/random.h"

namespace sureshot::test {
namespace {

using Kind = Storage::Kind;

class RandomPipeline {
 public:
  RandomPipeline(Random& random, bool is_open) : random_(random), is_open_(is_open) {
    Scope scope{{}, {add_symbol(), add_symbol()}};
    pipeline.script = block(scope, 0);
  }

  Pipeline pipeline;
  std::vector<Symbol> symbols;

 private:
  /// What may be used at some point.
  struct Scope {
    std::vector<int> storages;
    std::vector<int> symbols;
  };

  int add_symbol() {
    symbols.push_back({.name = fmt::format("s{}", symbols.size()), .range = {0, 6}});
    if (is_open_) symbols.back().usual = 3;
    return static_cast<int>(symbols.size()) - 1;
  }

  int any(const std::vector<int>& all) { return all[random_.between(0, std::ssize(all) - 1)]; }
  Dim any_symbol(const Scope& scope) { return dim_of(symbols, any(scope.symbols)); }
  Dim any_size(const Scope& scope) {
    return any_symbol(scope) * (random_.one_in(3) ? any_symbol(scope) : 1) * random_.between(1, 4) * 16;
  }

  int add_storage(Storage storage) {
    pipeline.storages.push_back(std::move(storage));
    return static_cast<int>(pipeline.storages.size()) - 1;
  }

  Launch& write(int storage, const Dim& bytes, const Scope& scope) {
    Launch launch{.output = {storage}, .step = std::ssize(pipeline.launches), .segment = segment_};
    launch.kernel.output = te::dense_operand(DType::U8, {bytes});
    for (int64_t i = random_.between(0, 2); i > 0 && !scope.storages.empty(); --i)
      launch.inputs.push_back({any(scope.storages)});
    return pipeline.launches.emplace_back(std::move(launch));
  }

  void compute(Scope& scope) {
    const Dim bytes = any_size(scope);
    const int result = add_storage({.bytes = bytes});
    write(result, bytes, scope);
    scope.storages.push_back(result);
  }

  void end_segment(Script& script) { script.push_back({RunSegment{segment_++}}); }

  int set_by_kernel(const Scope& scope, Script& script) {
    const int symbol = add_symbol();
    write(add_storage({Kind::Symbol, symbol, 8}), 8, scope);
    end_segment(script);
    return symbol;
  }

  /// It ends by assigning to the variable, if there is one: either that size, or any.
  Script block(Scope scope, int depth, int variable = -1, const std::optional<Dim>& size = {}) {
    Script script;
    for (int64_t i = random_.between(1, 8 - 2 * depth); i > 0; --i) {
      switch (random_.between(0, depth < 3 ? 6 : 4)) {
        case 4: scope.symbols.push_back(set_by_kernel(scope, script)); break;
        case 5: branch(scope, script, depth); break;
        case 6: repeat(scope, script, depth); break;
        default: compute(scope);
      }
    }
    if (variable >= 0) assign(variable, size.value_or(any_size(scope)), scope);
    end_segment(script);
    return script;
  }

  void assign(int variable, const Dim& bytes, const Scope& scope) {
    pipeline.storages[variable].bytes = greater(pipeline.storages[variable].bytes, bytes);
    write(variable, bytes, scope);
  }

  std::optional<Dim> size_or_none(const Scope& scope) {
    return random_.one_in(2) ? std::optional(any_size(scope)) : std::nullopt;
  }

  void branch(Scope& scope, Script& script, int depth) {
    const Dim condition = any_symbol(scope) - 3;
    const std::optional<Dim> size = size_or_none(scope);
    const int result = add_storage({.is_variable = true});
    end_segment(script);
    script.push_back(
        {Branch{condition, block(scope, depth + 1, result, size), block(scope, depth + 1, result, size)}});
    scope.storages.push_back(result);
  }

  void repeat(Scope& scope, Script& script, int depth) {
    const Dim count = lesser(any_symbol(scope), 3);
    const std::optional<Dim> size = size_or_none(scope);
    const int carried = add_storage({.is_variable = true});
    assign(carried, size.value_or(any_size(scope)), scope);
    scope.storages.push_back(carried);
    scope.symbols.push_back(add_symbol());
    const int counter = scope.symbols.back();
    end_segment(script);
    script.push_back({SetSymbols{{{counter, 0}}}});
    Script body = block(scope, depth + 1, carried, size);
    body.push_back({SetSymbols{{{counter, dim_of(symbols, counter) + 1}}}});
    script.push_back({Repeat{count - dim_of(symbols, counter), std::move(body)}});
  }

  Random& random_;
  bool is_open_;
  int segment_ = 0;
};

/// Runs at random sizes, and checks that each launch finds what was written for it.
class Rehearsal {
 public:
  Rehearsal(const RandomPipeline& made, Random& random) : pipeline_(made.pipeline), random_(random) {
    symbols_ = {random.between(0, 6), random.between(0, 6)};
    symbols_.resize(made.symbols.size());
  }

  void run(const StoragePlan& plan) && {
    offsets_ = plan.storages;
    follow(pipeline_.script, symbols_, [&](int segment) { return launch(segment); });
  }

  void run(const OpenStoragePlan& plan) && {
    memory::Placer placer(plan.lives, plan.orders);
    std::vector<int64_t> sizes(plan.sizes.size());
    follow(pipeline_.script, symbols_, [&](int segment) {
      if (std::ranges::count(plan.lives, segment, &memory::Life::stage) == 0) return launch(segment);
      for (size_t i = 0; i < sizes.size(); ++i) {
        if (plan.lives[i].stage == segment) sizes[i] = plan.sizes[i].evaluate(symbols_);
      }
      placer.place(segment, sizes);
      for (const auto& [storage, block] : plan.block_of) offsets_[storage] = placer.offsets()[block];
      return launch(segment);
    });
  }

 private:
  bool launch(int segment) {
    for (const Launch& launch : std::ranges::equal_range(pipeline_.launches, segment, {}, &Launch::segment)) {
      const int result = launch.output.storage;
      if (pipeline_.storages[result].kind == Kind::Symbol) {
        symbols_[pipeline_.storages[result].index] = random_.between(0, 6);
      } else if (offsets_.contains(result)) {
        written_[result] = launch.kernel.output.exact_span().evaluate(symbols_);
        std::ranges::fill(bytes_of(result), result);
      }
      for (const Location& input : launch.inputs) {
        if (!offsets_.contains(input.storage)) continue;
        EXPECT_EQ(std::ranges::count(bytes_of(input.storage), input.storage), written_.at(input.storage));
      }
    }
    return !testing::Test::HasFailure();
  }

  std::span<int> bytes_of(int storage) {
    const int64_t offset = offsets_.at(storage);
    owners_.resize(std::max<size_t>(owners_.size(), offset + written_.at(storage)), -1);
    return std::span(owners_).subspan(offset, written_.at(storage));
  }

  const Pipeline& pipeline_;
  Random& random_;
  std::vector<int64_t> symbols_;
  std::map<int, int64_t> offsets_;  // a growing buffer has none
  std::map<int, int64_t> written_;
  std::vector<int> owners_;  // of each byte
};

TEST(Plans, FixedOnesKeepWhatLoopsAndBranchesNeed) {
  for (int seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RandomPipeline made(random, false);
    const Pipeline& pipeline = made.pipeline;
    const StoragePlan plan =
        plan_storages(pipeline.storages, Kind::Arena, pipeline.launches, {}, pipeline.script);
    for (int run = 0; run < 4; ++run) Rehearsal(made, random).run(plan);
  }
}

TEST(Plans, OpenOnesDoSoAtAnySizes) {
  size_t blocks = 0;
  size_t growing = 0;
  for (int seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const RandomPipeline made(random, true);
    const OpenStoragePlan plan = plan_open(made.pipeline, made.symbols);
    for (int run = 0; run < 4; ++run) Rehearsal(made, random).run(plan);
    blocks += plan.lives.size();
    growing += plan.growing.size();
  }
  EXPECT_GT(growing, 0);
  EXPECT_GT(blocks, 3 * growing);
}

/// x = f(n); for each trip: y = g(x) of the trip's size; z = h(y)
class LoopPlan : public testing::Test {
 protected:
  LoopPlan() {
    const Dim n = dim_of(symbols, 0);
    const Dim trip = dim_of(symbols, 1);
    pipeline = {{{.bytes = n}, {.bytes = trip}, {.bytes = n}},
                {{.output = {0}},
                 {.inputs = {{0}}, .output = {1}, .step = 1, .segment = 1},
                 {.inputs = {{1}}, .output = {2}, .step = 2, .segment = 1}},
                {{RunSegment{0}},
                 {Repeat{n - trip, {{RunSegment{1}}, {SetSymbols{{{1, trip + 1}}}}}}},
                 {RunSegment{2}}}};
    plan = plan_open(pipeline, symbols);
  }

  void expect_bug(const char* message) const {
    EXPECT_THAT([&] { prove(plan, pipeline, {}); },
                testing::ThrowsMessage<dmlc::Error>(testing::HasSubstr(message)));
  }

  std::vector<Symbol> symbols{{.name = "n", .range = {0, 99}, .usual = 9},
                              {.name = "trip", .range = {0, 99}, .usual = 9}};
  Pipeline pipeline;
  OpenStoragePlan plan;
};

TEST_F(LoopPlan, PlacesWhatATripNeedsOnEachTrip) {
  EXPECT_TRUE(plan.growing.empty());
  EXPECT_THAT(plan.lives, testing::ElementsAre(testing::FieldsAre(0, 2, 0), testing::FieldsAre(1, 2, 1),
                                               testing::FieldsAre(2, 2, 1)));
}

TEST_F(LoopPlan, TheProofFindsALifeThatEndsInTheFirstTrip) {
  plan.lives[0].last_step = 1;
  expect_bug("outlives its block");
}

TEST_F(LoopPlan, TheProofFindsABlockThatIsPlacedTooSoon) {
  plan.lives[1].stage = 0;
  expect_bug("changes after it is placed");
}

TEST_F(LoopPlan, TheProofFindsABlockThatIsPlacedTooLate) {
  plan.lives[0].stage = 1;
  expect_bug("is not placed");
}

}  // namespace
}  // namespace sureshot::test
