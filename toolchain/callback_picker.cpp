#include "toolchain/callback_picker.h"

#include <algorithm>
#include <cmath>

#include "driver/kernel_target.h"
#include "support/error.h"
#include "support/json.h"
#include "te/serialize.h"
#include "tuner/search.h"

namespace sureshot::toolchain {

std::vector<Pick> CallbackPicker::rank(const te::Kernel& kernel, const Space& space) {
  const std::string kernel_text = nlohmann::json(kernel).dump();
  const std::string target_text = nlohmann::json(target_for(kernel, target_)).dump();
  std::vector<Pick> picks;
  bool has_own = false;
  const auto cost = [&](std::span<const Point> points, std::span<const Analysis>) {
    if (has_own) return std::vector<double>(points.size());
    std::vector<std::string> schedules;
    for (const Point& point : points) schedules.push_back(to_string(space.schedule_at(point)));
    auto [scores, found] = callback_(kernel_text, target_text, schedules);
    has_own = !found.empty();
    for (const std::string& text : found) {
      const Schedule schedule = nlohmann::json::parse(text);
      if (space.holds_a_knob() && !space.point_of(schedule)) continue;  // the picker cannot know of that
      const Point point = space.point_at(schedule);
      picks.push_back({point, space.analyze(point).estimate_us});
    }
    scores.resize(points.size());
    if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); }))
      refuse("the picker gave a schedule the score NaN");
    return scores;
  };
  const std::vector<tuner::Candidate> candidates = tuner::search(space, cost);
  if (has_own) return picks;
  for (const tuner::Candidate& candidate : candidates)
    picks.push_back({candidate.point, candidate.analysis.estimate_us});
  return picks;
}

}  // namespace sureshot::toolchain
