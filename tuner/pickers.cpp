#include "tuner/pickers.h"

#include <algorithm>

#include "schedule/cpu/sketches.h"
#include "support/error.h"
#include "tuner/bench.h"

namespace sureshot::tuner {
namespace {

/// Of two schedules that the predictor can hardly tell apart, the shorter code compiles sooner.
double surcharge(const Space& space, const Analysis& analysis) {
  constexpr double kForEachOperation = 1e-4;
  return imbalance(space, analysis) * (1 + kForEachOperation * analysis.unrolled);
}

}  // namespace

std::vector<Pick> PredictingPicker::rank(const te::Kernel&, const Space& space) {
  const Predictor::Model* model = model_for(space);
  const auto cost = [&](std::span<const Point>, std::span<const Analysis> analyses) {
    std::vector<double> costs = predict(model, analyses);
    for (size_t i = 0; i < costs.size(); ++i) costs[i] *= surcharge(space, analyses[i]);
    return costs;
  };
  std::vector<Pick> picks;
  const bool is_for_cpu = std::ranges::count(cpu::kSketches, space.sketch(), &Sketch::name) > 0;
  const size_t starts = is_for_cpu && optimizer_ == Optimizer::Climbing ? kFewStarts : kManyStarts;
  for (const Candidate& candidate : search(space, cost, optimizer_, /*seed=*/0, starts))
    picks.push_back({candidate.point, candidate.cost / surcharge(space, candidate.analysis)});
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
  const bool was_ever_timed =
      std::ranges::any_of(predictors_, [&](const Predictor& p) { return p.models.contains(space.sketch()); });
  if (has_own && fresh != predictors_.begin() && was_ever_timed) {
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

}  // namespace sureshot::tuner
