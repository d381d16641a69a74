#pragma once

#include <cstdint>
#include <span>

#include "memory/timeline.h"

namespace sureshot::memory {

/// Lowers a plan that is higher than `aim` to that, or as near as `steps` of exact search get it. Returns a
/// height that it has proved no plan can beat, or 0.
///
/// Half of the steps go to the aim itself. The rest bisect between it and the best height so far.
int64_t tighten(std::span<const Buffer> buffers, std::span<const Event> timeline, int64_t aim, int64_t steps,
                std::span<int64_t> offsets);

}  // namespace sureshot::memory
