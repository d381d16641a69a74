#include "tuner/gauge.h"

#include <algorithm>
#include <ranges>

#include "driver/compile.h"
#include "ops/matmul.h"
#include "pipeline/select.h"
#include "support/json.h"
#include "target/extensions.h"
#include "tuner/pickers.h"

namespace sureshot::tuner {
namespace {

constexpr size_t kRuns = 3;
constexpr size_t kLasting = 16;  // readings; a briefer slowdown spares some of a candidate's runs
constexpr size_t kRemembered = 8192;
constexpr double kJitter = 1.03;  // of a quiet machine; correcting for less would add noise

/// On a CPU it is too small to push a candidate's operands out of L2.
te::Kernel reference_kernel(const Target& target) {
  const int64_t side = target.gpu ? 768 : 96;
  Builder builder;
  builder.output("y", ops::matmul(builder.input("a", DType::F32, {side, side}),
                                  builder.input("b", DType::F32, {side, side})));
  return prepare(std::move(builder).finish(), {target}).pipeline.launches.at(0).kernel;
}

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * values.size());
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

// Never freed, since a GPU's driver may be gone at exit.
Gauge& Gauge::of(const Target& target) {
  static auto& gauges = *new std::map<std::string, Gauge>;
  const Target level = level_of(target);  // the reference kernel uses no extension
  return gauges.try_emplace(nlohmann::json(level).dump(), level).first->second;
}

Gauge::Gauge(const Target& target)
    : trial_(reference_kernel(target)),
      stopwatch_(target.gpu ? cuda_stopwatch(trial_, *target.gpu, /*emulate=*/false)
                            : cpu_stopwatch(trial_, target)) {
  const auto space = space_of(trial_.kernel(), target);
  stopwatch_->load({space->lower(PredictingPicker({}).rank(trial_.kernel(), *space).front().point)});
}

double Gauge::drift() {
  const Clock::time_point start = Clock::now();
  if (start < due_) return drift_;

  std::vector<double> runs(kRuns);
  std::ranges::generate(runs, [&] { return stopwatch_->run(0, false); });
  readings_.push_back(std::ranges::min(runs));
  if (readings_.size() > kRemembered) readings_.pop_front();

  const double lately = std::ranges::min(readings_ | std::views::reverse | std::views::take(kLasting));
  const double slowdown = lately / quantile({readings_.begin(), readings_.end()}, 0.1);
  drift_ = slowdown > kJitter ? slowdown : 1;
  due_ = start + 10 * (Clock::now() - start);
  return drift_;
}

}  // namespace sureshot::tuner
