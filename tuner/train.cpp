#include "tuner/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "schedule/cpu/sketches.h"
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

/// Only the fast end of a kernel's schedules is ever picked, so errors there count most.
double weight_of(double microseconds, double best) { return std::max(std::pow(best / microseconds, 2), 0.1); }

}  // namespace

Training train(std::span<const Record> records) {
  Training training;
  std::map<std::string, SketchData> data;
  std::set<std::string> targets;
  for (const Group& group : group_by_kernel(records)) {
    const auto space = cpu::space_of(group.front()->kernel, group.front()->target);
    const double best = std::ranges::min(group, {}, &Record::microseconds)->microseconds;
    for (const Record* record : group) {
      const std::optional<Point> point = space->point_of(record->schedule);
      if (!point || record->threads != 1) {
        ++training.stale;
        continue;
      }
      const Analysis analysis = space->analyze(*point);
      auto& [version, features, examples] = data[record->schedule.sketch];
      if (features.empty()) {
        version = space->version();
        for (const Analysis::Feature& feature : analysis.features) features.emplace_back(feature.name);
      }
      append_row(examples.features, analysis);
      examples.margins.push_back(static_cast<float>(std::log(analysis.estimate_us)));
      examples.labels.push_back(static_cast<float>(std::log(record->microseconds)));
      examples.weights.push_back(static_cast<float>(weight_of(record->microseconds, best)));
      ++training.used[record->schedule.sketch];
      targets.insert(record->target.name);
    }
  }
  if (records.empty()) refuse("there are no records to train on");
  if (data.empty())
    refuse("all {} records are stale: today's sketches have none of their schedules; sample again",
           records.size());

  for (const auto& [sketch, gathered] : data) {
    training.predictor.models.emplace(
        sketch, Predictor::Model{gathered.version, gathered.features, Booster::train(gathered.examples)});
  }
  training.predictor.description = fmt::format("trees trained on {} timings from {}",
                                               records.size() - training.stale, fmt::join(targets, ", "));
  return training;
}

}  // namespace sureshot::tuner
