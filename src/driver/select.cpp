#include "driver/select.h"

#include <fmt/core.h>

#include "schedule/cpu/sketches.h"
#include "schedule/cuda/sketches.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/text.h"

namespace sureshot {

std::unique_ptr<Space> space_of(const te::Kernel& kernel, const Target& target) {
  return target.gpu ? cuda::space_of(kernel, *target.gpu) : cpu::space_of(kernel, target);
}

void Choice::take(size_t rank) {
  pick = ranked.at(rank);
  lowered = space->lower(pick.point);
}

Selection select_schedules(const Pipeline& pipeline, const Target& target, Picker& picker) {
  Selection selection;
  std::map<std::string, size_t> seen;
  std::vector<const te::Kernel*> kernels;
  for (const Launch& launch : pipeline.launches) {
    const auto [entry, is_new] = seen.emplace(to_string(launch.kernel), seen.size());
    selection.choice_of_launch.push_back(entry->second);
    if (!is_new) continue;
    kernels.push_back(&launch.kernel);
    std::unique_ptr<Space> space = space_of(launch.kernel, target);
    selection.choices.push_back(
        {fmt::format("{}_{}", space->sketch(), entry->second), launch.sources, std::move(space)});
  }

  const auto pick = [&](size_t i) {
    Choice& choice = selection.choices[i];
    choice.ranked = picker.rank(*kernels[i], *choice.space);
    if (choice.ranked.empty())
      refuse("the node {} is too large for {}", in_quotes(choice.nodes.at(0)), target.name);
  };
  if (picker.is_thread_safe()) {
    parallel_for(kernels.size(), pick);
  } else {
    for (size_t i = 0; i < kernels.size(); ++i) pick(i);
  }
  selection.picked_by = picker.description();
  selection.measurements = picker.measurements();
  parallel_for(kernels.size(), [&](size_t i) { selection.choices[i].take(0); });
  return selection;
}

std::string list_functions(const Selection& selection,
                           const std::function<std::string(const loop::Function&)>& print) {
  std::string text;
  for (const Choice& choice : selection.choices)
    text += fmt::format("; {} {}\n{}\n", choice.name, to_string(choice.schedule()),
                        print(choice.lowered.function));
  return text;
}

std::string to_string(const Selection& selection) {
  return list_functions(selection, [](const loop::Function& function) { return to_string(function); });
}

}  // namespace sureshot
