#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memory/timeline.h"

namespace sureshot::memory {

/// Places buffers as an allocator would at run time: each, as it starts, in the smallest gap that holds it.
///
/// Blind to what comes later, it can waste much; but it takes O(n log n) however many buffers are live at
/// once. Every offset is a sum of sizes.
std::vector<int64_t> place_best_fit(std::span<const Buffer> buffers, std::span<const Event> timeline);

}  // namespace sureshot::memory
