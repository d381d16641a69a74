#pragma once

#include <span>

#include "memory/planner.h"

namespace sureshot::memory {

/// Proves that every buffer lies within the arena, and that no two that are live in the same step overlap.
/// A failure is reported as a bug.
///
/// It takes O(n log n), and shares no code with the planner, so that one mistake cannot fool both.
void verify(std::span<const Buffer> buffers, const Plan& plan);

}  // namespace sureshot::memory
