#include "memory/conflicts.h"

namespace sureshot::memory {

int64_t count_conflicts(std::span<const Event> timeline) {
  int64_t live = 0;
  int64_t pairs = 0;
  for (const Event& event : timeline) {
    if (event.starts) pairs += live;
    live += event.starts ? 1 : -1;
  }
  return pairs;
}

Conflicts find_conflicts(std::span<const Event> timeline) {
  Conflicts conflicts(timeline.size() / 2);
  std::vector<int> live;
  for (const auto [buffer, starts] : timeline) {
    if (starts) {
      conflicts[buffer] = live;
      for (const int other : live) conflicts[other].push_back(buffer);
      live.push_back(buffer);
    } else {
      std::erase(live, buffer);
    }
  }
  return conflicts;
}

}  // namespace sureshot::memory
