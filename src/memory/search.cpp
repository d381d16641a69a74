#include "memory/search.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "memory/ordering.h"

namespace sureshot::memory {
namespace {

constexpr int kOrderings = 4;
constexpr double kNoise = 0.3;
constexpr double kBlameKept = 0.9;
constexpr int64_t kLeastDeadEnds = 100;
constexpr int64_t kStepsToSortOne = 50;

/// 1 1 2 1 1 2 4 1 1 2 ..., from i = 1: restarts within a logarithm of the best (Luby et al., 1993).
int64_t luby(uint64_t i) {
  while (!std::has_single_bit(i + 1)) i -= std::bit_floor(i) - 1;
  return static_cast<int64_t>(std::bit_floor(i));
}

Problem problem_of(std::vector<Buffer> buffers) {
  const std::vector<Event> timeline = timeline_of(buffers);
  Sections sections = find_sections(buffers, timeline);
  return {std::move(buffers), find_conflicts(timeline), std::move(sections)};
}

struct Choice {
  int buffer;
  PartialPlan::Checkpoint before;
  bool postponed;  // nothing else is left to try
  Stretch blamed;  // for the dead ends below it so far
};

}  // namespace

ExactSearch::ExactSearch(std::vector<Buffer> buffers)
    : problem_(problem_of(std::move(buffers))), blame_(problem_.sections.live.size()) {
  const std::span<const int64_t> bytes = problem_.sections.bytes;
  for (const Stretch life : problem_.sections.lifetimes) {
    peaks_.push_back(std::ranges::max(bytes.subspan(life.first, life.length())));
  }
}

Finding ExactSearch::fit(int64_t capacity, int64_t& steps) {
  if (peaks_.empty()) return {Verdict::Fits};
  if (std::ranges::max(peaks_) > capacity) return {Verdict::Impossible};

  // A deep network meets small dead ends all along its way.
  const int64_t dead_ends = std::max(kLeastDeadEnds, std::ssize(peaks_) / 4);
  for (int64_t attempt = 0; steps > 0; ++attempt) {
    steps -= kStepsToSortOne * (std::ssize(peaks_) + std::ssize(blame_));
    PartialPlan plan(problem_, capacity, preferences_for(attempt), steps);
    const Verdict verdict = descend(plan, dead_ends * luby(1 + attempt / kOrderings), steps);
    if (verdict == Verdict::Fits) return {verdict, plan.offsets()};
    if (verdict == Verdict::Impossible) return {verdict};
    for (double& blame : blame_) blame *= kBlameKept;
  }
  return {Verdict::Undecided};
}

Preferences ExactSearch::preferences_for(int64_t attempt) {
  const double noise = attempt < kOrderings ? 0 : kNoise / std::minstd_rand::max();
  std::vector<std::array<double, 3>> priorities;
  for (size_t i = 0; i < peaks_.size(); ++i) {
    const auto peak = static_cast<double>(peaks_[i]);
    const double length = problem_.sections.lifetimes[i].length() * (1 + noise * random_());
    const double area = length * static_cast<double>(problem_.buffers[i].size);
    const std::array<std::array<double, 3>, kOrderings> orderings{
        {{length, area, peak}, {peak, area, length}, {peak, length, area}, {area, length, peak}}};
    priorities.push_back(orderings[attempt % kOrderings]);
  }
  std::vector<int> ranks(priorities.size());
  for (int rank = 0; const int buffer : highest_first(priorities)) ranks[buffer] = rank++;

  std::vector<std::pair<double, int64_t>> urgencies;
  for (size_t i = 0; i < blame_.size(); ++i) urgencies.emplace_back(blame_[i], problem_.sections.bytes[i]);

  // 3 is prime to kOrderings, so that each ordering is tried both ways.
  return {std::move(ranks), highest_first(urgencies), attempt % 3 != 1};
}

Verdict ExactSearch::descend(PartialPlan& plan, int64_t dead_ends, const int64_t& steps) {
  std::vector<Choice> choices;
  DeadEnd dead_end;
  while (steps > 0) {
    if (!dead_end) {
      const std::optional<int> buffer = plan.next();
      if (!buffer) return Verdict::Fits;
      const bool postponed = !plan.is_supported(*buffer);
      choices.push_back({*buffer, plan.checkpoint(), postponed, problem_.sections.lifetimes[*buffer]});
      dead_end = postponed ? plan.postpone(*buffer) : plan.place(*buffer);
      continue;
    }

    if (dead_ends-- == 0) break;
    if (dead_end->length() == 1) ++blame_[dead_end->first];
    for (;; choices.pop_back()) {
      if (choices.empty()) return Verdict::Impossible;
      Choice& choice = choices.back();
      const bool had_a_part = plan.changed_since(choice.before, *dead_end);
      plan.roll_back(choice.before);
      if (!had_a_part) continue;
      dead_end = choice.blamed = choice.blamed.joined(*dead_end);
      if (!std::exchange(choice.postponed, true)) break;
    }
    dead_end = plan.postpone(choices.back().buffer);
  }
  return Verdict::Undecided;
}

}  // namespace sureshot::memory
