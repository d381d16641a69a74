#include "tuner/pickers.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/json.h"
#include "te/serialize.h"
#include "tuner/bench.h"

namespace sureshot::tuner {

std::vector<Pick> PredictingPicker::rank(const te::Kernel&, const Space& space) {
  const Predictor::Model* model = model_for(space);
  const auto cost = [&](std::span<const Point>, std::span<const Analysis> analyses) {
    std::vector<double> costs = predict(model, analyses);
    for (size_t i = 0; i < costs.size(); ++i) costs[i] *= imbalance(space, analyses[i]);
    return costs;
  };
  std::vector<Pick> picks;
  for (const Candidate& candidate : search(space, cost, optimizer_))
    picks.push_back({candidate.point, candidate.cost / imbalance(space, candidate.analysis)});
  return picks;
}

const Predictor::Model* PredictingPicker::model_for(const Space& space) {
  std::mt19937_64 random(0);
  const std::vector<Point> any = space.sample(1, random);
  if (any.empty()) return nullptr;
  const Analysis analysis = space.analyze(any.front());
  const auto fresh = std::ranges::find_if(
      predictors_, [&](const Predictor& p) { return p.model_for(space, analysis) != nullptr; });
  const bool has_own = predictors_.size() > 1;  // the shipped one is last
  if (has_own && fresh != predictors_.begin()) {
    const std::scoped_lock lock(mutex_);
    warnings_.insert(fmt::format("the predictor was not trained on today's {} sketch, so the {} picks for it",
                                 space.sketch(),
                                 fresh == predictors_.end() ? "analytical estimate" : "shipped one"));
  }
  return fresh == predictors_.end() ? nullptr : fresh->model_for(space, analysis);
}

std::string PredictingPicker::description() const {
  return predictors_.empty() ? "the analytical estimate" : predictors_.front().description;
}

std::vector<Pick> MeasuringPicker::rank(const te::Kernel& kernel, const Space& space) {
  constexpr int kRounds = 5;
  std::vector<Pick> picks = proposer_.rank(kernel, space);
  const std::span timed = std::span(picks).first(std::min(trials_, picks.size()));
  std::vector<Schedule> schedules;
  for (const Pick& pick : timed) schedules.push_back(space.schedule_at(pick.point));

  const std::vector<Timing> timings = Bench(kernel, target_).time(schedules, kRounds);
  measurements_ += std::ssize(timings);
  for (size_t i = 0; i < timed.size(); ++i) timed[i].predicted_us = timings[i].microseconds;
  std::ranges::stable_sort(timed, {}, [&](const Pick& pick) {
    return pick.predicted_us * imbalance(space, space.analyze(pick.point));
  });
  return picks;
}

std::string MeasuringPicker::description() const {
  return fmt::format("timings of each kernel's {} best picks, from {}", trials_, proposer_.description());
}

std::vector<Pick> CallbackPicker::rank(const te::Kernel& kernel, const Space& space) {
  const std::string kernel_text = nlohmann::json(kernel).dump();
  const std::string target_text = nlohmann::json(target_).dump();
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
  const std::vector<Candidate> candidates = search(space, cost);
  if (has_own) return picks;
  for (const Candidate& candidate : candidates)
    picks.push_back({candidate.point, candidate.analysis.estimate_us});
  return picks;
}

}  // namespace sureshot::tuner
