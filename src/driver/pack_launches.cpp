#include "driver/pack_launches.h"

#include <algorithm>

#include "codegen/cuda/source.h"
#include "loop/uses.h"

namespace sureshot {
namespace {

namespace backend = codegen::cuda;

/// A kernel's parameters may take 4 KiB.
constexpr size_t kMostParameters = 500;

std::vector<LaunchGroup> pack_step(std::vector<size_t> launches, const Pipeline& pipeline,
                                   const Selection& selection, const Gpu& gpu) {
  const auto function_of = [&](size_t launch) -> const loop::Function& {
    return selection.choice_of(launch).lowered.function;
  };
  std::ranges::stable_sort(launches, {}, [&](size_t launch) {
    return std::pair(backend::fits_any_block(function_of(launch)), selection.choice_of_launch[launch]);
  });

  std::vector<LaunchGroup> groups;
  std::vector<size_t> room;  // for parameters, in each group
  for (const size_t launch : launches) {
    const loop::Function& function = function_of(launch);
    const bool shares =
        !loop::checks_indices(function) && function.tasks.is_constant() && !pipeline.launches[launch].when &&
        2 * function.tasks.value() * function.threads <= gpu.multiprocessors * gpu.threads_per_sm;
    const size_t parameters = shares ? backend::parameters_of(function).size() : kMostParameters;
    size_t i = 0;
    while (i < groups.size() && (room[i] < parameters || (groups[i].pack.threads != function.threads &&
                                                          !backend::fits_any_block(function))))
      ++i;
    if (i == groups.size()) {
      groups.push_back({.pack = {.threads = function.threads}});
      room.push_back(kMostParameters);
    }
    groups[i].launches.push_back(launch);
    groups[i].pack.parts.push_back(&function);
    room[i] -= std::min(parameters, room[i]);
  }
  return groups;
}

}  // namespace

std::vector<LaunchGroup> pack_launches(const Pipeline& pipeline, const Selection& selection, const Gpu& gpu) {
  std::map<int64_t, std::vector<size_t>> steps;
  for (size_t launch = 0; launch < pipeline.launches.size(); ++launch)
    steps[pipeline.launches[launch].step].push_back(launch);
  std::vector<LaunchGroup> groups;
  for (const auto& [step, launches] : steps)
    std::ranges::move(pack_step(launches, pipeline, selection, gpu), std::back_inserter(groups));
  return groups;
}

}  // namespace sureshot
