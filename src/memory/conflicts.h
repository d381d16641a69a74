#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memory/timeline.h"

namespace sureshot::memory {

/// For each buffer, the others that are live in a step with it.
using Conflicts = std::vector<std::vector<int>>;

/// The number of conflicting pairs, in O(n). A network has a few for each buffer, but there can be n^2 / 2.
int64_t count_conflicts(std::span<const Event> timeline);

Conflicts find_conflicts(std::span<const Event> timeline);

}  // namespace sureshot::memory
