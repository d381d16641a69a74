#include "memory/planner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "memory/best_fit.h"
#include "memory/conflicts.h"
#include "memory/first_fit.h"
#include "memory/ordering.h"
#include "memory/tighten.h"
#include "memory/timeline.h"
#include "support/arithmetic.h"

namespace sureshot::memory {
namespace {

// A round of first fit visits every buffer and every conflict. All rounds together may make this many visits:
// every round for a real network, ten for a huge one, and none if most of its buffers are live at once.
constexpr int64_t kBaseVisits = 350'000;
constexpr int64_t kVisitsPerBuffer = 40;
constexpr int64_t kMaxRounds = 30;

double lifetime(const Buffer& buffer) { return 1.0 + buffer.last_step - buffer.first_step; }

/// How hard a buffer is to fit in late, by three measures. None wins on every network.
using Difficulty = double (*)(const Buffer&);
constexpr std::array<Difficulty, 3> kDifficulties{
    [](const Buffer& buffer) { return static_cast<double>(buffer.size); },
    [](const Buffer& buffer) { return static_cast<double>(buffer.size) * lifetime(buffer); },
    lifetime,
};

/// With sizes that are multiples of the alignment, any sum of them is an aligned offset.
std::vector<Buffer> pad_sizes(std::span<const Buffer> buffers, int64_t alignment) {
  CHECK_GT(alignment, 0);
  std::vector<Buffer> padded(buffers.begin(), buffers.end());
  int64_t total = 0;  // no offset is larger, so nothing overflows after this
  for (Buffer& buffer : padded) {
    CHECK_GE(buffer.size, 0);
    CHECK_LE(buffer.first_step, buffer.last_step);
    buffer.size = checked_mul(ceil_div(buffer.size, alignment), alignment);
    total = checked_add(total, buffer.size);
  }
  return padded;
}

/// Squeaky-wheel search (Joslin and Clements, 1999): place the buffers by priority, raise the priority of
/// those that end above the bound, and go again. One round mends every part of a deep network at once.
std::vector<int64_t> place(std::span<const Buffer> buffers, std::span<const Event> timeline, int64_t bound) {
  std::vector<int64_t> best = place_best_fit(buffers, timeline);
  int64_t best_height = height_of(buffers, best);
  if (best_height == bound) return best;

  const int64_t count = std::ssize(buffers);
  const int64_t rounds =
      std::min(kMaxRounds, (kBaseVisits + kVisitsPerBuffer * count) / (count + count_conflicts(timeline)));
  if (rounds == 0) return best;
  const Conflicts conflicts = find_conflicts(timeline);

  // One search starts from each measure of difficulty, and they take turns.
  std::array<std::vector<double>, kDifficulties.size()> searches;
  for (size_t i = 0; i < searches.size(); ++i) {
    for (const Buffer& buffer : buffers) searches[i].push_back(kDifficulties[i](buffer));
  }

  for (int64_t round = 0; round < rounds && best_height > bound; ++round) {
    std::vector<double>& priorities = searches[round % searches.size()];
    std::vector<int64_t> offsets = place_first_fit(buffers, conflicts, highest_first(priorities));
    for (int64_t i = 0; i < count; ++i) {
      if (offsets[i] + buffers[i].size > bound) priorities[i] *= 2;
    }
    if (const int64_t height = height_of(buffers, offsets); height < best_height) {
      best = std::move(offsets);
      best_height = height;
    }
  }
  return best;
}

}  // namespace

Plan plan_arena(std::span<const Buffer> buffers, int64_t alignment, const Effort& effort) {
  const std::vector<Buffer> padded = pad_sizes(buffers, alignment);
  const std::vector<Event> timeline = timeline_of(padded);
  const int64_t padded_bound = peak_live_bytes(padded, timeline);
  const int64_t aim = std::max(padded_bound, effort.capacity.value_or(0));

  std::vector<int64_t> offsets = place(padded, timeline, padded_bound);
  const bool fits = height_of(buffers, offsets) <= aim;
  const int64_t proved = fits ? 0 : tighten(padded, timeline, aim, effort.search_steps, offsets);

  // The highest buffer needs no padding, so a bound on padded sizes may be too high by that much.
  int64_t padding = 0;
  for (size_t i = 0; i < buffers.size(); ++i) padding = std::max(padding, padded[i].size - buffers[i].size);
  const int64_t arena_bytes = height_of(buffers, offsets);
  const int64_t bound = peak_live_bytes(buffers, timeline);
  return {std::move(offsets), arena_bytes, bound, std::max(bound, std::max(padded_bound, proved) - padding)};
}

}  // namespace sureshot::memory
