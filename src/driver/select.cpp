#include "driver/select.h"

#include <fmt/core.h>

#include "schedule/cpu/sketches.h"
#include "support/parallel.h"

namespace sureshot {

Selection select_schedules(const Pipeline& pipeline, const Target& target, Picker& picker) {
  Selection selection;
  std::map<std::string, size_t> seen;
  std::vector<std::unique_ptr<Space>> spaces;
  std::vector<Point> points;
  for (const Launch& launch : pipeline.launches) {
    const auto [entry, is_new] = seen.emplace(to_string(launch.kernel), seen.size());
    selection.choice_of_launch.push_back(entry->second);
    if (!is_new) continue;

    const Space& space = *spaces.emplace_back(cpu::space_of(launch.kernel, target));
    const Pick best = picker.rank(launch.kernel, space).at(0);
    points.push_back(best.point);
    selection.choices.push_back({fmt::format("{}_{}", space.sketch(), entry->second),
                                 space.schedule_at(best.point), best.predicted_us});
  }
  selection.picked_by = picker.description();

  selection.functions.resize(spaces.size());
  parallel_for(spaces.size(), [&](size_t i) {
    Lowered lowered = spaces[i]->lower(points[i]);
    selection.functions[i] = std::move(lowered.function);
    selection.choices[i].packings = std::move(lowered.packings);
  });
  return selection;
}

std::string to_string(const Selection& selection) {
  return list_functions(selection, {},
                        [](const loop::Function& function, const Target&) { return to_string(function); });
}

std::string list_functions(const Selection& selection, const Target& target,
                           const std::function<std::string(const loop::Function&, const Target&)>& print) {
  std::string text;
  for (size_t i = 0; i < selection.choices.size(); ++i) {
    const Selection::Choice& choice = selection.choices[i];
    text += fmt::format("; {} {}\n{}\n", choice.name, to_string(choice.schedule),
                        print(selection.functions[i], target));
  }
  return text;
}

}  // namespace sureshot
