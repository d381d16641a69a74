#include "tuner/train.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "pipeline/select.h"

namespace sureshot::tuner {
namespace {

struct Lesson {
  Predictor::Model model;  // without trees
  Examples examples;
  size_t plain_features = 0;  // the others are for types

  int rows() const { return static_cast<int>(examples.labels.size()); }
};

/// Drops the last features for types while they are 0 in every example, down to `least` features. The model
/// then leaves alone the kinds of kernel that it has not seen.
void drop_unseen_features(Lesson& lesson, size_t least = 0) {
  Table& table = lesson.examples.features;
  size_t kept = std::min(std::max(lesson.plain_features, least), table.columns);
  for (size_t cell = 0; cell < table.cells.size(); ++cell) {
    if (table.cells[cell] != 0) kept = std::max(kept, cell % table.columns + 1);
  }
  Table narrower{.columns = kept};
  for (auto row = table.cells.begin(); row != table.cells.end(); row += table.columns)
    narrower.cells.insert(narrower.cells.end(), row, row + kept);
  table = std::move(narrower);
  lesson.model.features.resize(kept);
}

/// Takes the timings that are of the space's sketch, and not stale. Returns their analyses.
std::vector<Analysis> add_timings(Examples& examples, const Space& space, std::span<const Timing> timings,
                                  bool with_types = true) {
  std::vector<Analysis> analyses;
  std::vector<double> times;
  for (const Timing& timing : timings) {
    const std::optional<Point> point = space.point_of(timing.schedule);
    if (!point) continue;
    Analysis& analysis = analyses.emplace_back(space.analyze(*point));
    if (!with_types)
      analysis.features.erase(analysis.features.end() - analysis.type_features, analysis.features.end());
    times.push_back(timing.microseconds);
  }
  for (size_t i = 0; i < times.size(); ++i)
    add_example(examples, analyses[i], times[i], std::ranges::min(times));
  return analyses;
}

/// The models for other arithmetic learn from a sketch's plain kernels too. A dot instruction is to its tile
/// what a multiply-add is, and float32 has been timed on more kinds of machine.
std::map<std::string, Lesson> lessons_by_model(std::span<const KernelTimings> data) {
  std::vector<std::pair<std::unique_ptr<Space>, std::span<const Timing>>> problems;
  std::map<std::string_view, std::set<Arithmetic>> timed;  // by sketch
  for (const auto& [kernel, target, timings] : data) {
    for (std::unique_ptr<Space>& space : spaces_of(kernel, target)) {
      timed[space->sketch()].insert(space->arithmetic());
      problems.emplace_back(std::move(space), timings);
    }
  }

  std::map<std::string, Lesson> lessons;
  for (const auto& [own, timings] : problems) {
    const Space& space = *own;
    for (const Arithmetic arithmetic : timed[space.sketch()]) {
      if (space.arithmetic() != arithmetic && space.arithmetic() != Arithmetic::Plain) continue;
      Lesson& lesson = lessons[Predictor::name_for(space.sketch(), arithmetic)];
      const std::vector<Analysis> analyses =
          add_timings(lesson.examples, space, timings, arithmetic != Arithmetic::Plain);
      if (analyses.empty()) continue;
      const Analysis& first = analyses.front();
      lesson.model = {space.version(), feature_names(first)};
      lesson.plain_features =
          first.features.size() - (arithmetic == Arithmetic::Plain ? 0 : first.type_features);
    }
  }
  std::erase_if(lessons, [](const auto& entry) { return entry.second.rows() == 0; });
  return lessons;
}

void note_widths(Predictor& predictor, std::span<const KernelTimings> data) {
  for (const KernelTimings& each : data) {
    if (!each.target.gpu) predictor.vector_bytes.insert(each.target.vector_bytes);
  }
}

}  // namespace

double weight_of(double microseconds, double best) { return std::max(std::pow(best / microseconds, 2), 0.1); }

void add_example(Examples& examples, const Analysis& analysis, double microseconds, double best) {
  append_row(examples.features, analysis.features);
  examples.margins.push_back(static_cast<float>(std::log(analysis.estimate_us)));
  examples.labels.push_back(static_cast<float>(std::log(microseconds)));
  examples.weights.push_back(static_cast<float>(weight_of(microseconds, best)));
}

Predictor train(std::span<const KernelTimings> data) {
  Predictor predictor;
  note_widths(predictor, data);
  for (auto& [name, lesson] : lessons_by_model(data)) {
    drop_unseen_features(lesson);
    lesson.model.trees =
        grow(lesson.examples, {.trees = std::clamp(lesson.rows() / 40, 100, 400), .depth = 7});
    predictor.models.emplace(name, std::move(lesson.model));
  }
  return predictor;
}

Predictor adapt(Predictor predictor, std::span<const KernelTimings> data) {
  note_widths(predictor, data);
  for (auto& [name, lesson] : lessons_by_model(data)) {
    Predictor::Model& model = predictor.models[name];
    drop_unseen_features(lesson, model.features.size());
    const bool can_go_on = model.trees && model.trust == 1 && model.features == lesson.model.features &&
                           model.sketch_version == lesson.model.sketch_version;
    const Forest before = can_go_on ? *model.trees : Forest();
    std::vector<float>& margins = lesson.examples.margins;
    std::ranges::transform(margins, before.corrections(lesson.examples.features), margins.begin(),
                           std::plus());
    lesson.model.trees =
        before + grow(lesson.examples, {.trees = std::clamp(lesson.rows() / 40, 30, 150), .depth = 5});
    model = std::move(lesson.model);
  }
  return predictor;
}

CostFunction refit(const Space& space, const Predictor::Model* model, std::span<const Timing> timings) {
  Examples examples;
  const std::vector<Analysis> timed = add_timings(examples, space, timings);
  std::ranges::transform(predict(model, timed), examples.margins.begin(),
                         [](double time) { return static_cast<float>(std::log(time)); });
  // A first batch has little weight in all, as most of it is slow. With the usual leaves, no tree could
  // split.
  std::ranges::fill(examples.weights, 1.0F);
  std::optional<Forest> trees;
  if (!timed.empty()) trees = grow(examples, {.trees = 40, .depth = 5, .rate = 0.2, .least_weight = 1});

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
