#include "tuner/measure.h"

#include <algorithm>

#include "driver/select.h"
#include "support/error.h"
#include "support/parallel.h"
#include "tuner/stopwatch.h"

namespace sureshot::tuner {

std::vector<Record> measure(const te::Kernel& kernel, std::span<const Schedule> schedules,
                            const Target& target, int rounds, bool emulate) {
  constexpr double kHopeless = 3;
  if (emulate && !target.gpu) refuse("emulating is for CUDA code, and the target is {}", target.name);
  const auto space = space_of(kernel, target);
  std::vector<Lowered> candidates(schedules.size());
  parallel_for(schedules.size(), [&](size_t i) {
    const std::optional<Point> point = space->point_of(schedules[i]);
    if (!point) refuse("{} is not a schedule of this kernel", to_string(schedules[i]));
    candidates[i] = space->lower(*point);
  });

  Trial trial(kernel);
  const auto stopwatch = target.gpu ? cuda_stopwatch(trial, candidates, *target.gpu, emulate)
                                    : cpu_stopwatch(trial, candidates, target);
  std::vector<Record> records;
  for (size_t i = 0; i < schedules.size(); ++i) {
    trial.clear_output();
    // A GPU loads a kernel on its first launch, so that one is not timed.
    if (target.gpu && !emulate) stopwatch->run(i, false);
    records.push_back({kernel, schedules[i], target, 1, stopwatch->run(i, true), emulate});
    trial.check(to_string(schedules[i]));
  }
  for (int round = 1; round < rounds && !records.empty(); ++round) {
    const double best = std::ranges::min_element(records, {}, &Record::microseconds)->microseconds;
    for (size_t i = 0; i < records.size(); ++i) {
      double& time = records[i].microseconds;
      if (time <= kHopeless * best) time = std::min(time, stopwatch->run(i, false));
    }
  }
  return records;
}

}  // namespace sureshot::tuner
