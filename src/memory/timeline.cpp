#include "memory/timeline.h"

#include <algorithm>
#include <tuple>

namespace sureshot::memory {

std::vector<Event> timeline_of(std::span<const Buffer> buffers) {
  std::vector<Event> timeline;
  timeline.reserve(2 * buffers.size());
  for (int i = 0; i < std::ssize(buffers); ++i) {
    timeline.push_back({.buffer = i, .starts = true});
    timeline.push_back({.buffer = i, .starts = false});
  }
  std::ranges::stable_sort(timeline, {}, [&](const Event& event) {
    const Buffer& buffer = buffers[event.buffer];
    return std::tuple(event.starts ? buffer.first_step : buffer.last_step, !event.starts, -buffer.size);
  });
  return timeline;
}

int64_t peak_live_bytes(std::span<const Buffer> buffers, std::span<const Event> timeline) {
  int64_t live = 0;
  int64_t peak = 0;
  for (const auto [buffer, starts] : timeline) {
    live += starts ? buffers[buffer].size : -buffers[buffer].size;
    peak = std::max(peak, live);
  }
  return peak;
}

int64_t height_of(std::span<const Buffer> buffers, std::span<const int64_t> offsets) {
  int64_t height = 0;
  for (size_t i = 0; i < buffers.size(); ++i) height = std::max(height, offsets[i] + buffers[i].size);
  return height;
}

}  // namespace sureshot::memory
