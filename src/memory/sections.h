#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "memory/timeline.h"

namespace sureshot::memory {

/// Consecutive sections, both ends included.
struct Stretch {
  int first = 0;
  int last = 0;

  bool operator==(const Stretch&) const = default;
  int length() const { return last - first + 1; }
  bool meets(Stretch other) const { return first <= other.last && other.first <= last; }
  Stretch joined(Stretch other) const { return {std::min(first, other.first), std::max(last, other.last)}; }
};

/// Time, reduced to the moments at which a start is followed by an end. What is live at any other moment is
/// also live in one of these, so two buffers conflict exactly if they share a section.
struct Sections {
  std::vector<std::vector<int>> live;  ///< for each section, its buffers
  std::vector<int64_t> bytes;          ///< for each section, the sum of their sizes
  std::vector<Stretch> lifetimes;      ///< for each buffer, its sections
};

Sections find_sections(std::span<const Buffer> buffers, std::span<const Event> timeline);

}  // namespace sureshot::memory
