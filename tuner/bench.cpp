#include "tuner/bench.h"

#include <algorithm>

#include "driver/select.h"
#include "support/error.h"
#include "support/parallel.h"
#include "tuner/machine_lock.h"

namespace sureshot::tuner {
namespace {

constexpr double kHopeless = 3;
constexpr double kAgreeing = 1.03;
constexpr double kBriefMicroseconds = 500;  // more runs cost less than compiling did
constexpr int kMostRunsPerRound = 3;

double as_measured(const Timing& run) { return run.microseconds * run.drift; }

std::unique_ptr<Stopwatch> stopwatch_for(Trial& trial, const Target& target, bool emulate) {
  if (emulate && !target.gpu) refuse("emulating is for CUDA code, and the target is {}", target.name);
  return target.gpu ? cuda_stopwatch(trial, *target.gpu, emulate) : cpu_stopwatch(trial, target);
}

}  // namespace

Bench::Bench(const te::Kernel& kernel, const Target& target, bool emulate)
    : space_(space_of(kernel, target)),
      trial_(kernel),
      stopwatch_(stopwatch_for(trial_, target, emulate)),
      gauge_(emulate ? nullptr : &Gauge::of(target)) {}

void Bench::load(std::span<const Schedule> schedules) {
  std::vector<Lowered> candidates(schedules.size());
  parallel_for(schedules.size(),
               [&](size_t i) { candidates[i] = space_->lower(space_->point_at(schedules[i])); });
  loaded_.clear();
  stopwatch_->load(std::move(candidates));
  loaded_.assign(schedules.begin(), schedules.end());
}

std::vector<Timing> Bench::time(std::span<const Schedule> schedules, int rounds) {
  const auto place_of = [&](const Schedule& s) -> size_t {
    return std::ranges::find(loaded_, s) - loaded_.begin();
  };
  if (std::ranges::any_of(schedules, [&](const Schedule& s) { return place_of(s) == loaded_.size(); }))
    load(schedules);

  std::vector<std::vector<Timing>> runs;
  for (const Schedule& schedule : schedules) {
    trial_.clear_output();
    {
      const MachineLock lock;
      runs.push_back({run(place_of(schedule), /*keep_result=*/true)});
    }
    trial_.check(to_string(schedule));
  }

  const MachineLock lock;
  for (bool has_run = true; std::exchange(has_run, false);) {
    for (size_t i = 0; i < schedules.size(); ++i) {
      if (!needs_another(runs[i], rounds)) continue;
      runs[i].push_back(run(place_of(schedules[i]), /*keep_result=*/false));
      std::ranges::sort(runs[i], {}, as_measured);
      has_run = true;
    }
  }
  std::vector<Timing> timings;
  for (const std::vector<Timing>& sorted : runs) timings.push_back(sorted.front());
  return timings;
}

Timing Bench::run(size_t candidate, bool keep_result) {
  const auto drift = [&] { return gauge_ != nullptr ? gauge_->drift() : 1; };
  const double before = drift();
  const double microseconds = stopwatch_->run(candidate, keep_result);
  const double throughout = std::min(before, drift());
  best_ = std::min(best_, microseconds);
  return {loaded_[candidate], microseconds / throughout, throughout};
}

bool Bench::needs_another(std::span<const Timing> runs, int rounds) const {
  if (gauge_ == nullptr) return false;
  if (runs.size() < 2) return rounds > 1;
  if (runs[0].microseconds > kHopeless * best_) return false;
  const bool agree = as_measured(runs[1]) <= kAgreeing * as_measured(runs[0]);
  return std::ssize(runs) <
         (agree && runs[0].microseconds > kBriefMicroseconds ? rounds : kMostRunsPerRound * rounds);
}

}  // namespace sureshot::tuner
