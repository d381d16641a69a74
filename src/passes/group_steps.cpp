#include "passes/group_steps.h"

#include <algorithm>

namespace sureshot {
namespace {

constexpr int kMostLaunchesInStep = 32;
/// How many steps a launch may move. It keeps the pass linear.
constexpr int64_t kFurthestMove = 1024;

std::vector<int> storages_of(const Launch& launch) {
  std::vector<int> storages{launch.output.storage};
  for (const Location& input : launch.inputs) storages.push_back(input.storage);
  return storages;
}

/// Gives launches their steps, in their old order, and keeps count of the bytes that live in each step.
class Timeline {
 public:
  explicit Timeline(const Pipeline& pipeline) : lives_(pipeline.storages.size()) {
    for (size_t i = 0; i < lives_.size(); ++i) {
      if (pipeline.storages[i].kind == Storage::Kind::Arena) lives_[i].bytes = pipeline.storages[i].bytes;
    }
    for (const Launch& launch : pipeline.launches) {
      for (const int storage : storages_of(launch)) ++lives_[storage].uses_left;
    }
  }

  int64_t end() const { return std::ssize(steps_); }
  int64_t peak() const { return steps_.empty() ? 0 : std::ranges::max(steps_, {}, &Step::bytes).bytes; }

  int64_t earliest_step(const Launch& launch, int64_t budget) const {
    int64_t ready = std::max<int64_t>(end() - kFurthestMove, 0);
    for (const Location& input : launch.inputs) ready = std::max(ready, lives_[input.storage].last_write + 1);
    const Life& result = lives_[launch.output.storage];
    int64_t best = end();
    for (int64_t step = end() - 1; step >= ready; --step) {
      if (step < result.first && steps_[step].bytes + result.bytes > budget) break;
      if (steps_[step].launches < kMostLaunchesInStep) best = step;
    }
    return best;
  }

  void place(const Launch& launch, int64_t step) {
    if (step == end()) steps_.push_back({live_bytes_});
    ++steps_[step].launches;
    Life& result = lives_[launch.output.storage];
    if (result.last_write < 0) live_bytes_ += result.bytes;
    add(step, std::min(result.first, end()), result.bytes);
    result.first = std::min(result.first, step);
    result.last_write = std::max(result.last_write, step);

    for (const int storage : storages_of(launch)) {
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
};

}  // namespace

Pipeline group_steps(Pipeline pipeline, int64_t free_bytes) {
  Timeline one_by_one(pipeline);
  for (const Launch& launch : pipeline.launches) one_by_one.place(launch, one_by_one.end());
  const int64_t budget = std::max(one_by_one.peak(), free_bytes);

  Timeline grouped(pipeline);
  for (Launch& launch : pipeline.launches) {
    launch.step = grouped.earliest_step(launch, budget);
    grouped.place(launch, launch.step);
  }
  std::ranges::stable_sort(pipeline.launches, {}, &Launch::step);
  return pipeline;
}

}  // namespace sureshot
