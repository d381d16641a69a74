#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memory/planner.h"

namespace sureshot::memory {

/// A buffer's start or end.
struct Event {
  int buffer = 0;
  bool starts = false;
};

/// Every start and end in order of time. Within a step, all starts come before any end, the largest first.
std::vector<Event> timeline_of(std::span<const Buffer> buffers);

/// The most bytes live in one step.
int64_t peak_live_bytes(std::span<const Buffer> buffers, std::span<const Event> timeline);

/// Where the highest buffer ends.
int64_t height_of(std::span<const Buffer> buffers, std::span<const int64_t> offsets);

}  // namespace sureshot::memory
