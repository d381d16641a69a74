#include "memory/placer.h"

#include <algorithm>
#include <set>

namespace sureshot::memory {
namespace {

/// By insertion, since they are mostly as they were left the last time.
void sort_by_offset(std::span<int> buffers, std::span<const int64_t> offsets) {
  for (size_t i = 1; i < buffers.size(); ++i) {
    for (size_t j = i; j > 0 && offsets[buffers[j]] < offsets[buffers[j - 1]]; --j)
      std::swap(buffers[j], buffers[j - 1]);
  }
}

}  // namespace

Height Height::joined(const Height& other) const {
  return {std::max(bytes, other.bytes), std::max(lower_bound_bytes, other.lower_bound_bytes)};
}

std::vector<Buffer> buffers_of(std::span<const Life> lives, std::span<const int64_t> sizes) {
  std::vector<Buffer> buffers;
  for (size_t i = 0; i < lives.size(); ++i)
    buffers.push_back({sizes.empty() ? 0 : sizes[i], lives[i].first_step, lives[i].last_step});
  return buffers;
}

Placer::Placer(std::span<const Life> lives, std::span<const Order> orders) : offsets_(lives.size()) {
  for (const Life& life : lives) stages_.resize(std::max<size_t>(stages_.size(), life.stage + 1));
  const std::vector<Buffer> buffers = buffers_of(lives);
  const Conflicts conflicts = find_conflicts(timeline_of(buffers));
  for (const Order& order : orders) add_order(lives, conflicts, order);
  add_timelines(buffers);
}

void Placer::add_order(std::span<const Life> lives, const Conflicts& conflicts, const Order& order) {
  std::vector<std::pair<int, size_t>> turns(lives.size());
  for (size_t i = 0; i < order.size(); ++i) turns[order[i]] = {lives[order[i]].stage, i};
  for (Stage& stage : stages_) stage.sequences.emplace_back();
  for (const int buffer : order) {
    auto& [buffers, obstacles] = stages_[lives[buffer].stage].sequences.back();
    const auto before = std::ssize(obstacles);
    std::ranges::copy_if(conflicts[buffer], std::back_inserter(obstacles),
                         [&](int other) { return turns[other] < turns[buffer]; });
    std::ranges::sort(obstacles.begin() + before, obstacles.end(), {}, [&](int i) { return turns[i]; });
    buffers.emplace_back(buffer, std::ssize(obstacles) - before);
  }
}

void Placer::add_timelines(std::span<const Buffer> buffers) {
  for (Stage& stage : stages_) {
    const Sequence& any = stage.sequences.front();
    std::set<int> met(any.obstacles.begin(), any.obstacles.end());
    for (const auto& [buffer, count] : any.buffers) met.insert(buffer);
    const std::vector<int> numbers(met.begin(), met.end());
    std::vector<Buffer> own;
    for (const int buffer : numbers) own.push_back(buffers[buffer]);
    for (const auto [i, starts] : timeline_of(own)) stage.timeline.push_back({numbers[i], starts});
  }
}

int64_t Placer::lower_bound(int stage, std::span<const int64_t> sizes) const {
  int64_t live = 0;
  int64_t most = 0;
  for (const auto [buffer, starts] : stages_[stage].timeline) {
    live += starts ? sizes[buffer] : -sizes[buffer];
    most = std::max(most, live);
  }
  return most;
}

Height Placer::place(int stage, std::span<const int64_t> sizes) {
  Height height{INT64_MAX, lower_bound(stage, sizes)};
  std::vector<Sequence>& sequences = stages_[stage].sequences;
  Sequence* best = &sequences.front();
  for (Sequence& sequence : sequences) {
    const int64_t top = fit(sequence, sizes);
    if (top >= height.bytes) continue;
    height.bytes = top;
    best = &sequence;
    if (height.is_tight()) return height;
  }
  if (best != &sequences.back()) fit(*best, sizes);
  return height;
}

Height Placer::place_all(std::span<const int64_t> sizes) {
  Height height;
  for (int stage = 0; stage < stages_.size(); ++stage) height = height.joined(place(stage, sizes));
  return height;
}

int64_t Placer::fit(Sequence& sequence, std::span<const int64_t> sizes) {
  int64_t top = 0;
  int* next = sequence.obstacles.data();
  for (const auto& [buffer, count] : sequence.buffers) {
    const std::span<int> obstacles(next, count);
    next += count;
    sort_by_offset(obstacles, offsets_);
    int64_t offset = 0;
    for (const int other : obstacles) {
      if (offset + sizes[buffer] <= offsets_[other]) break;
      offset = std::max(offset, offsets_[other] + sizes[other]);
    }
    offsets_[buffer] = offset;
    top = std::max(top, offset + sizes[buffer]);
  }
  return top;
}

}  // namespace sureshot::memory
