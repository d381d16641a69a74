#include "tuner/train.h"

#include <algorithm>
#include <cmath>

#include "pipeline/select.h"

namespace sureshot::tuner {
namespace {

struct Lesson {
  Predictor::Model model;  // without trees
  Booster::Examples examples;

  int rows() const { return static_cast<int>(examples.labels.size()); }
};

/// Returns the analyses of the timings that were not stale.
std::vector<Analysis> add_timings(Booster::Examples& examples, const Space& space,
                                  std::span<const Timing> timings) {
  std::vector<Analysis> analyses;
  std::vector<double> times;
  for (const Timing& timing : timings) {
    const std::optional<Point> point = space.point_of(timing.schedule);
    if (!point) continue;
    analyses.push_back(space.analyze(*point));
    times.push_back(timing.microseconds);
  }
  for (size_t i = 0; i < times.size(); ++i)
    add_example(examples, analyses[i], times[i], std::ranges::min(times));
  return analyses;
}

std::map<std::string, Lesson> lessons_by_sketch(std::span<const KernelTimings> data) {
  std::map<std::string, Lesson> lessons;
  for (const auto& [kernel, target, timings] : data) {
    const auto space = space_of(kernel, target);
    Lesson& lesson = lessons[std::string(space->sketch())];
    const std::vector<Analysis> analyses = add_timings(lesson.examples, *space, timings);
    if (!analyses.empty()) lesson.model = {space->version(), feature_names(analyses.front())};
  }
  std::erase_if(lessons, [](const auto& entry) { return entry.second.rows() == 0; });
  return lessons;
}

}  // namespace

double weight_of(double microseconds, double best) { return std::max(std::pow(best / microseconds, 2), 0.1); }

void add_example(Booster::Examples& examples, const Analysis& analysis, double microseconds, double best) {
  append_row(examples.features, analysis.features);
  examples.margins.push_back(static_cast<float>(std::log(analysis.estimate_us)));
  examples.labels.push_back(static_cast<float>(std::log(microseconds)));
  examples.weights.push_back(static_cast<float>(weight_of(microseconds, best)));
}

Predictor train(std::span<const KernelTimings> data) {
  Predictor predictor;
  for (auto& [sketch, lesson] : lessons_by_sketch(data)) {
    lesson.model.trees =
        Booster::train(lesson.examples, {.trees = std::clamp(lesson.rows() / 40, 100, 400), .depth = 7});
    predictor.models.emplace(sketch, std::move(lesson.model));
  }
  return predictor;
}

Predictor adapt(Predictor predictor, std::span<const KernelTimings> data) {
  for (auto& [sketch, lesson] : lessons_by_sketch(data)) {
    Predictor::Model& model = predictor.models[sketch];
    const bool can_go_on = model.trees && model.trust == 1 && model.features == lesson.model.features &&
                           model.sketch_version == lesson.model.sketch_version;
    lesson.model.trees =
        Booster::train(lesson.examples, {.trees = std::clamp(lesson.rows() / 40, 30, 150), .depth = 5},
                       can_go_on ? &*model.trees : nullptr);
    model = std::move(lesson.model);
  }
  return predictor;
}

CostFunction refit(const Space& space, const Predictor::Model* model, std::span<const Timing> timings) {
  Booster::Examples examples;
  const std::vector<Analysis> timed = add_timings(examples, space, timings);
  std::ranges::transform(predict(model, timed), examples.margins.begin(),
                         [](double time) { return static_cast<float>(std::log(time)); });
  std::optional<Booster> trees;
  if (!timed.empty()) trees = Booster::train(examples, {.trees = 40, .depth = 5, .rate = 0.2});

  return [model, trees](std::span<const Point>, std::span<const Analysis> analyses) {
    std::vector<double> times = predict(model, analyses);
    if (!trees) return times;
    Table table;
    for (const Analysis& analysis : analyses) append_row(table, analysis.features);
    std::ranges::transform(times, trees->corrections(table), times.begin(),
                           [](double time, float correction) { return time * std::exp(correction); });
    return times;
  };
}

}  // namespace sureshot::tuner
