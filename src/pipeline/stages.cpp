#include "pipeline/stages.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/overloaded.h"

namespace sureshot {
namespace {

bool holds(const Interval& interval, int64_t value) { return interval.min <= value && value <= interval.max; }

/// A script as a text of numbered lines, one for each statement.
class Outline {
 public:
  explicit Outline(const Pipeline& pipeline) : dominators_(dominators_of(pipeline.script)) {
    read(pipeline.script);
    for (const Launch& launch : pipeline.launches) {
      const Storage& result = pipeline.storages[launch.output.storage];
      if (result.kind == Storage::Kind::Symbol) changes_[result.index].push_back(line_of(launch.segment));
    }
  }

  /// The latest segment that precedes all uses, and all the trips through which a variable lives.
  int latest_stage(const Claim& claim) const {
    int stage = claim.uses.front();
    for (int use : claim.uses) {
      while (use != stage) {
        int& later = use > stage ? use : stage;
        later = dominators_[later];
      }
    }
    const auto is_repeated = [&](const Interval& loop) { return holds(loop, line_of(stage)); };
    while (claim.is_variable && std::ranges::any_of(loops_, is_repeated)) stage = dominators_[stage];
    return stage;
  }

  /// From that one, the earliest of its arm or body that knows the claim's final size.
  std::optional<int> earliest_stage(const Claim& claim, int stage) const {
    const int64_t change = last_change(claim, stage);
    if (change >= line_of(stage)) return std::nullopt;
    for (int earlier = dominators_[stage];
         earlier >= 0 && line_of(earlier) > change && segments_[earlier].block == segments_[stage].block;
         earlier = dominators_[stage])
      stage = earlier;
    return stage;
  }

  int dominator_of(int segment) const { return dominators_[segment]; }

 private:
  struct Segment {
    int64_t line = 0;
    const Script* block = nullptr;
  };

  void read(const Script& script) {
    for (const Statement& statement : script) {
      const int64_t line = lines_++;
      std::visit(Overloaded{[&](const RunSegment&) { segments_.push_back({line, &script}); },
                            [&](const SetSymbols& set) {
                              for (const auto& [symbol, value] : set.values) changes_[symbol].push_back(line);
                            },
                            [&](const Branch& branch) {
                              read(branch.then);
                              read(branch.otherwise);
                            },
                            [&](const Repeat& loop) {
                              read(loop.body);
                              loops_.push_back({line, lines_ - 1});
                            },
                            [](const Requirement&) {}},
                 statement.what);
    }
  }

  int64_t line_of(int segment) const { return segments_[segment].line; }

  /// The last line that may change the claim's size before a write that follows the stage; -1 if none does.
  int64_t last_change(const Claim& claim, int stage) const {
    int64_t end = 0;
    for (const int write : claim.writes) {
      end = std::max(end, line_of(write));
      for (const Interval& loop : loops_) {
        if (holds(loop, line_of(write)) && !holds(loop, line_of(stage))) end = std::max(end, loop.max + 1);
      }
    }
    int64_t last = -1;
    for (const int symbol : symbols_in(claim.bytes)) {
      if (!changes_.contains(symbol)) continue;
      for (const int64_t line : changes_.at(symbol)) last = line < end ? std::max(last, line) : last;
    }
    return last;
  }

  std::vector<int> dominators_;
  std::vector<Segment> segments_;
  std::vector<Interval> loops_;                  // their lines
  std::map<int, std::vector<int64_t>> changes_;  // the lines that set each symbol
  int64_t lines_ = 0;
};

}  // namespace

std::vector<std::optional<int>> choose_stages(const Pipeline& pipeline, std::span<const Claim> claims) {
  const Outline outline(pipeline);
  std::set<int> unavoidable;
  std::vector<std::optional<int>> stages;
  for (const Claim& claim : claims) {
    const int latest = outline.latest_stage(claim);
    const std::optional<int> earliest = outline.earliest_stage(claim, latest);
    if (earliest) unavoidable.insert(*earliest);
    stages.push_back(earliest ? std::optional(latest) : std::nullopt);
  }
  // Placed sooner than the last of those, a claim would be in the way of what lives beside it.
  for (std::optional<int>& stage : stages) {
    while (stage && !unavoidable.contains(*stage)) stage = outline.dominator_of(*stage);
  }
  return stages;
}

}  // namespace sureshot
