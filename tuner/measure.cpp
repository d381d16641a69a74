#include "tuner/measure.h"

#include <algorithm>

#include "codegen/llvm/codegen.h"
#include "schedule/cpu/sketches.h"
#include "support/error.h"
#include "support/parallel.h"
#include "tuner/trial.h"

namespace sureshot::tuner {

std::vector<Record> measure(const te::Kernel& kernel, std::span<const Schedule> schedules, int rounds) {
  constexpr double kHopeless = 3;
  const Target target = host_target();
  const auto space = cpu::space_of(kernel, target);

  std::vector<Lowered> candidates(schedules.size());
  std::vector<loop::Function> functions(schedules.size());
  parallel_for(schedules.size(), [&](size_t i) {
    const std::optional<Point> point = space->point_of(schedules[i]);
    if (!point) refuse("{} is not a schedule of this kernel", to_string(schedules[i]));
    candidates[i] = space->lower(*point);
    functions[i] = candidates[i].function;
  });
  const codegen::Image image = codegen::compile(functions, target);
  const runtime::Pages code = runtime::Pages::executable(image.code);

  Trial trial(kernel);
  std::vector<Record> records;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const double time =
        trial.run_and_check(candidates[i], code.data() + image.entries[i], to_string(schedules[i]));
    records.push_back({kernel, schedules[i], target, 1, time});
  }
  for (int round = 1; round < rounds && !records.empty(); ++round) {
    const double best = std::ranges::min_element(records, {}, &Record::microseconds)->microseconds;
    for (size_t i = 0; i < records.size(); ++i) {
      double& time = records[i].microseconds;
      if (time <= kHopeless * best)
        time = std::min(time, trial.run(candidates[i], code.data() + image.entries[i]));
    }
  }
  return records;
}

}  // namespace sureshot::tuner
