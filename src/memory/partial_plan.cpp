#include "memory/partial_plan.h"

#include <algorithm>
#include <span>

namespace sureshot::memory {
namespace {

// Next to a visit, which is one step. With these, a step takes about as long whatever the problem.
constexpr int64_t kStepsPerChange = 4;
constexpr int64_t kStepsPerFloor = 8;

}  // namespace

PartialPlan::PartialPlan(const Problem& problem, int64_t capacity, Preferences preferences, int64_t& steps)
    : problem_(problem),
      capacity_(capacity),
      preferences_(std::move(preferences)),
      steps_(steps),
      buffers_(problem.buffers.size()),
      sections_(problem.sections.live.size()),
      section_ranks_(sections_.size()),
      agenda_(sections_.size(), {kFinished, 0}) {
  for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) buffers_[buffer].placed = size(buffer) == 0;
  for (int rank = 0; const int section : preferences_.section_order) {
    section_ranks_[section] = rank++;
    sections_[section].unplaced_bytes = problem.sections.bytes[section];
    set_floor(section, sections_[section].unplaced_bytes > 0 ? 0 : kFinished);
  }
}

std::optional<int> PartialPlan::next() {
  const auto [floor, first] = agenda_.least();
  if (floor == kFinished) return std::nullopt;

  // Walks downhill, until the floor under a buffer is flat.
  for (int section = preferences_.section_order[first];;) {
    const int buffer = best_on_floor(section);
    const Stretch life = lifetime(buffer);
    steps_ -= life.length();
    const auto lowest =
        std::ranges::min_element(&sections_[life.first], &sections_[life.last] + 1, {}, &SectionState::floor);
    if (lowest->floor == buffers_[buffer].lowest) return buffer;
    section = static_cast<int>(lowest - sections_.data());
  }
}

DeadEnd PartialPlan::place(int buffer) {
  const Stretch life = lifetime(buffer);
  const int64_t top = buffers_[buffer].lowest + size(buffer);
  change_buffer(buffer).placed = true;
  for (int section = life.first; section <= life.last; ++section) {
    change_section(section).unplaced_bytes -= size(buffer);
  }

  Stretch raised = life;
  steps_ -= std::ssize(problem_.conflicts[buffer]);
  for (const int other : problem_.conflicts[buffer]) {
    if (buffers_[other].placed || buffers_[other].ground >= top) continue;
    BufferState& state = change_buffer(other);
    state.ground = top;
    if (state.lowest > top) continue;
    state.lowest = top;
    state.supported = lifetime(other) != life || rank(other) > rank(buffer);
    if (size(other) > capacity_ - top) return Stretch{lifetime(other).first, lifetime(other).first};
    raised = raised.joined(lifetime(other));
  }
  return raise_floors(raised);
}

DeadEnd PartialPlan::postpone(int buffer) {
  const Stretch life = lifetime(buffer);
  int64_t lowest_bottom = kFinished;
  int64_t lowest_top = kFinished;
  steps_ -= std::ssize(problem_.conflicts[buffer]);
  for (const int other : problem_.conflicts[buffer]) {
    if (buffers_[other].placed) continue;
    lowest_bottom = std::min(lowest_bottom, buffers_[other].lowest);
    lowest_top = std::min(lowest_top, buffers_[other].lowest + size(other));

    const bool is_twin = lifetime(other) == life && size(other) == size(buffer);
    if (is_twin && rank(other) > rank(buffer) && buffers_[other].lowest == buffers_[buffer].lowest) {
      change_buffer(other).supported = false;
    }
  }

  // Even a change that fails is made: that is how this choice is known to have a part in the dead end.
  BufferState& state = change_buffer(buffer);
  state.lowest = lowest_top;
  state.supported = false;
  const bool fits_below = size(buffer) <= lowest_bottom - state.ground;
  if (fits_below || size(buffer) > capacity_ - lowest_top) return life;
  return raise_floors(life);
}

bool PartialPlan::changed_since(Checkpoint checkpoint, Stretch stretch) const {
  return std::ranges::any_of(std::span(buffer_trail_).subspan(checkpoint.buffer_changes),
                             [&](const auto& change) { return lifetime(change.first).meets(stretch); });
}

void PartialPlan::roll_back(Checkpoint checkpoint) {
  for (; buffer_trail_.size() > checkpoint.buffer_changes; buffer_trail_.pop_back()) {
    const auto& [buffer, before] = buffer_trail_.back();
    buffers_[buffer] = before;
  }
  for (; section_trail_.size() > checkpoint.section_changes; section_trail_.pop_back()) {
    const auto& [section, before] = section_trail_.back();
    if (sections_[section].floor != before.floor) set_floor(section, before.floor);
    sections_[section] = before;
  }
}

std::vector<int64_t> PartialPlan::offsets() const {
  std::vector<int64_t> offsets(buffers_.size());
  std::ranges::transform(buffers_, offsets.begin(), &BufferState::lowest);
  return offsets;
}

/// One without support comes first, since it leaves no choice.
int PartialPlan::best_on_floor(int section) {
  const auto order = [&](int buffer) { return std::pair(is_supported(buffer), rank(buffer)); };
  int best = -1;
  steps_ -= std::ssize(problem_.sections.live[section]);
  for (const int buffer : problem_.sections.live[section]) {
    if (buffers_[buffer].placed || buffers_[buffer].lowest != sections_[section].floor) continue;
    if (best < 0 || order(buffer) < order(best)) best = buffer;
  }
  return best;
}

/// What is left of a section must fit between its floor and the capacity.
DeadEnd PartialPlan::raise_floors(Stretch stretch) {
  for (int section = stretch.first; section <= stretch.last; ++section) {
    const auto [old_floor, unplaced_bytes] = sections_[section];
    int64_t floor = kFinished;
    for (const int buffer : problem_.sections.live[section]) {
      --steps_;
      if (!buffers_[buffer].placed) floor = std::min(floor, buffers_[buffer].lowest);
      if (floor == old_floor) break;
    }
    if (floor == old_floor) continue;
    if (unplaced_bytes > 0 && unplaced_bytes > capacity_ - floor) return Stretch{section, section};
    section_trail_.emplace_back(section, sections_[section]);
    set_floor(section, floor);
  }
  return std::nullopt;
}

void PartialPlan::set_floor(int section, int64_t floor) {
  steps_ -= kStepsPerFloor;
  sections_[section].floor = floor;
  agenda_.set(section, {preferences_.level || floor == kFinished ? floor : 0, section_ranks_[section]});
}

PartialPlan::BufferState& PartialPlan::change_buffer(int buffer) {
  steps_ -= kStepsPerChange;
  buffer_trail_.emplace_back(buffer, buffers_[buffer]);
  return buffers_[buffer];
}

PartialPlan::SectionState& PartialPlan::change_section(int section) {
  steps_ -= kStepsPerChange;
  section_trail_.emplace_back(section, sections_[section]);
  return sections_[section];
}

}  // namespace sureshot::memory
