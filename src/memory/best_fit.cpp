#include "memory/best_fit.h"

#include <iterator>
#include <limits>
#include <map>
#include <set>
#include <utility>

namespace sureshot::memory {
namespace {

/// The gaps of an arena without end. No two of them touch.
class FreeList {
 public:
  FreeList() { insert(0, std::numeric_limits<int64_t>::max()); }

  int64_t take(int64_t size) {
    const auto [gap_size, offset] = *by_size_.lower_bound({size, 0});
    erase(by_offset_.find(offset));
    if (gap_size > size) insert(offset + size, gap_size - size);
    return offset;
  }

  void give_back(int64_t offset, int64_t size) {
    if (const auto above = by_offset_.find(offset + size); above != by_offset_.end()) size += erase(above);
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      if (const auto below = std::prev(next); below->first + below->second == offset) {
        offset = below->first;
        size += erase(below);
      }
    }
    insert(offset, size);
  }

 private:
  void insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  /// Returns the gap's size.
  int64_t erase(std::map<int64_t, int64_t>::iterator gap) {
    const auto [offset, size] = *gap;
    by_offset_.erase(gap);
    by_size_.erase({size, offset});
    return size;
  }

  std::map<int64_t, int64_t> by_offset_;           // offset -> size
  std::set<std::pair<int64_t, int64_t>> by_size_;  // (size, offset)
};

}  // namespace

std::vector<int64_t> place_best_fit(std::span<const Buffer> buffers, std::span<const Event> timeline) {
  std::vector<int64_t> offsets(buffers.size());
  FreeList gaps;
  for (const auto [buffer, starts] : timeline) {
    const int64_t size = buffers[buffer].size;
    if (size == 0) continue;
    if (starts) {
      offsets[buffer] = gaps.take(size);
    } else {
      gaps.give_back(offsets[buffer], size);
    }
  }
  return offsets;
}

}  // namespace sureshot::memory
