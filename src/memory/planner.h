#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sureshot::memory {

/// `size` bytes that are live from `first_step` to `last_step`, both included.
struct Buffer {
  int64_t size;
  int first_step;
  int last_step;
};

struct Plan {
  std::vector<int64_t> offsets;  ///< one for each buffer, in their order
  int64_t arena_bytes;           ///< where the highest buffer ends
  int64_t lower_bound_bytes;     ///< the most bytes live in one step, which no plan can beat
};

/// Gives each buffer an offset in one arena, a multiple of `alignment`, so that buffers that are live in the
/// same step do not overlap.
///
/// The smallest arena is NP-hard to find. This takes the best of a few heuristics, and stops at the first
/// that meets the lower bound. Their effort is counted in operations, not seconds, and grows as n log n, so
/// equal buffers always get equal plans.
Plan plan_arena(std::span<const Buffer> buffers, int64_t alignment);

}  // namespace sureshot::memory
