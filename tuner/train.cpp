#include "tuner/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "driver/select.h"
#include "support/error.h"

namespace sureshot::tuner {
namespace {

/// The records of one kernel on one target.
using Group = std::vector<const Record*>;

struct SketchData {
  int version = 0;
  std::vector<std::string> features;
  Booster::Examples examples;
};

std::vector<Group> group_by_kernel(std::span<const Record> records) {
  std::vector<Group> groups;
  for (const Record& record : records) {
    const Record* last = groups.empty() ? nullptr : groups.back().back();
    if (last == nullptr || last->kernel != record.kernel || last->target != record.target)
      groups.emplace_back();
    groups.back().push_back(&record);
  }
  return groups;
}

}  // namespace

double weight_of(double microseconds, double best) { return std::max(std::pow(best / microseconds, 2), 0.1); }

void add_example(Booster::Examples& examples, const Analysis& analysis, double microseconds, double best) {
  append_row(examples.features, analysis.features);
  examples.margins.push_back(static_cast<float>(std::log(analysis.estimate_us)));
  examples.labels.push_back(static_cast<float>(std::log(microseconds)));
  examples.weights.push_back(static_cast<float>(weight_of(microseconds, best)));
}

Training train(std::span<const Record> records, Machine machine) {
  Training training;
  std::map<std::string, SketchData> data;
  std::set<std::string> targets;
  int64_t used = 0;
  for (const Group& group : group_by_kernel(records)) {
    if (group.front()->target.gpu.has_value() != (machine == Machine::Gpu)) continue;
    const auto space = space_of(group.front()->kernel, group.front()->target);
    const double best = std::ranges::min(group, {}, &Record::microseconds)->microseconds;
    for (const Record* record : group) {
      const std::optional<Point> point = space->point_of(record->schedule);
      if (!point || record->threads != 1 || record->emulated) {
        ++training.stale;
        continue;
      }
      const Analysis analysis = space->analyze(*point);
      auto& [version, features, examples] = data[record->schedule.sketch];
      if (features.empty()) {
        version = space->version();
        features = feature_names(analysis);
      }
      add_example(examples, analysis, record->microseconds, best);
      ++used;
      ++training.used[record->schedule.sketch];
      targets.insert(record->target.name);
    }
  }
  if (records.empty()) refuse("there are no records to train on");
  if (data.empty() && training.stale == 0)
    refuse("all {} records are of another kind of target; check --target", records.size());
  if (data.empty()) refuse("all {} records are stale or emulated; sample again", training.stale);

  training.predictor.description =
      fmt::format("trees trained on {} timings from {}", used, fmt::join(targets, ", "));
  for (const auto& [sketch, gathered] : data) {
    constexpr int kDepth = 7;
    const int trees = std::clamp(static_cast<int>(gathered.examples.labels.size() / 40), 100, 400);
    training.predictor.models.emplace(sketch,
                                      Predictor::Model{gathered.version, gathered.features,
                                                       Booster::train(gathered.examples, trees, kDepth)});
  }
  if (machine == Machine::Gpu) {
    // A short stay on a GPU may not reach every sketch.
    for (const auto& [sketch, model] : shipped_predictor(machine).models) {
      if (training.predictor.models.emplace(sketch, model).second)
        training.predictor.description += ", none of " + sketch;
    }
  }
  return training;
}

}  // namespace sureshot::tuner
