#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memory/conflicts.h"

namespace sureshot::memory {

/// Places buffers in the given order, each at the lowest offset that is free for its whole life.
///
/// Some order gives the best plan there is: that of the offsets in such a plan. Every offset is a sum of
/// sizes.
std::vector<int64_t> place_first_fit(std::span<const Buffer> buffers, const Conflicts& conflicts,
                                     std::span<const int> order);

}  // namespace sureshot::memory
