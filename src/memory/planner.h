#pragma once

#include <cstdint>
#include <optional>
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
  int64_t least_possible_bytes;  ///< that bound, or a higher one that the search has proved
};

struct Effort {
  /// Any plan within it will do. Without one, the aim is the lower bound.
  std::optional<int64_t> capacity;
  /// The exact search's budget. A step takes a few nanoseconds at most.
  int64_t search_steps = 3'000'000;
};

/// Gives each buffer an offset in one arena, a multiple of `alignment`, so that buffers that are live in the
/// same step do not overlap.
///
/// The smallest arena is NP-hard to find. A few heuristics come first, and an exact search only if they miss
/// the aim. If that misses too, the plan is the best that was found, and may exceed the capacity. All effort
/// is counted in operations, not seconds, and grows as n log n, so equal buffers always get equal plans.
Plan plan_arena(std::span<const Buffer> buffers, int64_t alignment, const Effort& effort = {});

}  // namespace sureshot::memory
