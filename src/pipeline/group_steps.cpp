#include "pipeline/group_steps.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "support/runs.h"

namespace sureshot {
namespace {

constexpr int kMostLaunchesInStep = 32;
/// How many steps a launch may move. It keeps the pass linear.
constexpr int64_t kFurthestMove = 1024;

/// A launch, or all those of a chain, with the memory that it shares with others. Storages that overwrite one
/// another go by the first.
struct Unit {
  std::span<Launch> launches;
  std::set<int> inputs;
  int result = 0;
  bool overwrites = false;

  int segment() const { return launches.front().segment; }
  std::set<int> storages() const {
    std::set<int> all = inputs;
    all.insert(result);
    return all;
  }
};

std::vector<Unit> units_of(Pipeline& pipeline) {
  const std::vector<int> owners = first_owners(pipeline);
  const auto is_shared = [&](const Location& location) {
    return pipeline.storages[location.storage].kind != Storage::Kind::Scratch;
  };
  std::vector<Unit> units;
  for (const std::span<Launch> launches : runs_of(std::span(pipeline.launches), &Launch::step)) {
    Unit& unit = units.emplace_back(Unit{launches});
    for (const Launch& launch : launches) {
      for (const Location& input : launch.inputs | std::views::filter(is_shared))
        unit.inputs.insert(owners[input.storage]);
      if (!is_shared(launch.output)) continue;
      unit.result = owners[launch.output.storage];
      unit.overwrites = launch.overwrites || pipeline.storages[unit.result].is_carried();
    }
  }
  return units;
}

/// Gives launches their steps, in their old order, and keeps count of the bytes that live in each step.
class Timeline {
 public:
  Timeline(const Pipeline& pipeline, std::span<const Unit> units) : lives_(pipeline.storages.size()) {
    for (size_t i = 0; i < lives_.size(); ++i) {
      if (pipeline.storages[i].kind == Storage::Kind::Arena)
        lives_[i].bytes = pipeline.storages[i].bytes.planned();
    }
    for (const Unit& unit : units) {
      for (const int storage : unit.storages()) ++lives_[storage].uses_left;
    }
  }

  int64_t end() const { return std::ssize(steps_); }
  int64_t peak() const { return steps_.empty() ? 0 : std::ranges::max(steps_, {}, &Step::bytes).bytes; }

  int64_t earliest_step(const Unit& unit, int64_t budget) const {
    if (unit.segment() != segment_) return end();
    int64_t ready = std::max(end() - kFurthestMove, first_step_of_segment_);
    for (const int input : unit.inputs) ready = std::max(ready, lives_[input].last_write + 1);
    const Life& result = lives_[unit.result];
    if (unit.overwrites) ready = std::max(ready, result.last + 1);
    int64_t best = end();
    for (int64_t step = end() - 1; step >= ready; --step) {
      if (step < result.first && steps_[step].bytes + result.bytes > budget) break;
      if (steps_[step].launches < kMostLaunchesInStep) best = step;
    }
    return best;
  }

  void place(const Unit& unit, int64_t step) {
    if (std::exchange(segment_, unit.segment()) != unit.segment()) first_step_of_segment_ = step;
    if (step == end()) steps_.push_back({live_bytes_});
    ++steps_[step].launches;
    Life& result = lives_[unit.result];
    if (result.last_write < 0) live_bytes_ += result.bytes;
    add(step, std::min(result.first, end()), result.bytes);
    result.first = std::min(result.first, step);
    result.last_write = std::max(result.last_write, step);

    for (const int storage : unit.storages()) {
      Life& life = lives_[storage];
      life.last = std::max(life.last, step);
      if (--life.uses_left > 0) continue;
      live_bytes_ -= life.bytes;
      add(life.last + 1, end(), -life.bytes);
    }
  }

 private:
  /// A storage counts from its first step to the end of those so far, until its last use is placed.
  struct Life {
    int64_t bytes = 0;
    int64_t uses_left = 0;
    int64_t first = INT64_MAX;
    int64_t last = -1;
    int64_t last_write = -1;
  };
  struct Step {
    int64_t bytes = 0;
    int launches = 0;
  };

  void add(int64_t from, int64_t to, int64_t bytes) {
    for (int64_t step = from; step < to; ++step) steps_[step].bytes += bytes;
  }

  std::vector<Life> lives_;
  std::vector<Step> steps_;
  int64_t live_bytes_ = 0;
  int segment_ = 0;
  int64_t first_step_of_segment_ = 0;
};

}  // namespace

Pipeline group_steps(Pipeline pipeline, int64_t free_bytes) {
  const std::vector<Unit> units = units_of(pipeline);
  Timeline one_by_one(pipeline, units);
  for (const Unit& unit : units) one_by_one.place(unit, one_by_one.end());
  const int64_t budget = std::max(one_by_one.peak(), free_bytes);

  Timeline grouped(pipeline, units);
  for (const Unit& unit : units) {
    const int64_t step = grouped.earliest_step(unit, budget);
    grouped.place(unit, step);
    for (Launch& launch : unit.launches) launch.step = step;
  }
  std::ranges::stable_sort(pipeline.launches, {}, &Launch::step);
  return pipeline;
}

}  // namespace sureshot
