#include "memory/tighten.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "memory/conflicts.h"
#include "memory/search.h"
#include "support/arithmetic.h"

namespace sureshot::memory {
namespace {

// There is no search if its budget would not place every buffer once, or its tables would be huge.
constexpr int64_t kStepsPerConflict = 20;
constexpr int64_t kMaxConflicts = 4'000'000;

/// Buffers that conflict with no others. Each part has its own search, so that a restart undoes only that.
struct Part {
  std::vector<int> members;
  std::optional<ExactSearch> search;  // made when it is first needed
};

std::vector<Part> independent_parts(std::span<const Event> timeline) {
  std::vector<Part> parts;
  int live = 0;
  for (const auto [buffer, starts] : timeline) {
    if (live == 0) parts.emplace_back();
    if (starts) parts.back().members.push_back(buffer);
    live += starts ? 1 : -1;
  }
  return parts;
}

/// Replaces the offsets of each part that exceeds the capacity, up to the first that it fails to fit.
Verdict fit_parts(std::span<Part> parts, std::span<const Buffer> buffers, int64_t capacity, int64_t& steps,
                  std::span<int64_t> offsets) {
  for (auto& [members, search] : parts) {
    if (std::ranges::all_of(members, [&](int i) { return offsets[i] + buffers[i].size <= capacity; }))
      continue;
    if (!search) {
      std::vector<Buffer> own;
      for (const int i : members) own.push_back(buffers[i]);
      search.emplace(std::move(own));
    }
    const Finding finding = search->fit(capacity, steps);
    if (finding.verdict != Verdict::Fits) return finding.verdict;
    for (size_t i = 0; i < members.size(); ++i) offsets[members[i]] = finding.offsets[i];
  }
  return Verdict::Fits;
}

}  // namespace

int64_t tighten(std::span<const Buffer> buffers, std::span<const Event> timeline, int64_t aim, int64_t steps,
                std::span<int64_t> offsets) {
  if (count_conflicts(timeline) > std::min(kMaxConflicts, steps / kStepsPerConflict)) return 0;
  std::vector<Part> parts = independent_parts(timeline);

  int64_t grain = 0;  // every height is a multiple
  for (const Buffer& buffer : buffers) grain = std::gcd(grain, buffer.size);

  int64_t proved = 0;
  int64_t height = height_of(buffers, offsets);
  int64_t untried = aim / grain * grain;  // just above the highest capacity that was missed
  for (bool first = true; steps > 0 && height > untried; first = false) {
    const int64_t capacity = first ? untried : untried + (height - untried) / grain / 2 * grain;
    int64_t share = ceil_div(steps, first ? 2 : 3);
    steps -= share;
    const Verdict verdict = fit_parts(parts, buffers, capacity, share, offsets);
    steps += share;
    height = height_of(buffers, offsets);
    if (verdict != Verdict::Fits) untried = capacity + grain;
    if (verdict == Verdict::Impossible) proved = untried;
  }
  return proved;
}

}  // namespace sureshot::memory
