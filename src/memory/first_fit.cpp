#include "memory/first_fit.h"

#include <algorithm>
#include <utility>

namespace sureshot::memory {

std::vector<int64_t> place_first_fit(std::span<const Buffer> buffers, const Conflicts& conflicts,
                                     std::span<const int> order) {
  constexpr int64_t kUnplaced = -1;
  std::vector<int64_t> offsets(buffers.size(), kUnplaced);
  std::vector<std::pair<int64_t, int64_t>> taken;  // (begin, end); these may overlap each other
  for (const int buffer : order) {
    taken.clear();
    for (const int other : conflicts[buffer]) {
      if (offsets[other] != kUnplaced)
        taken.emplace_back(offsets[other], offsets[other] + buffers[other].size);
    }
    std::ranges::sort(taken);

    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + buffers[buffer].size <= begin) break;
      offset = std::max(offset, end);
    }
    offsets[buffer] = offset;
  }
  return offsets;
}

}  // namespace sureshot::memory
