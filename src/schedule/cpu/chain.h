#pragma once

#include <vector>

#include "schedule/space.h"

/// The chain sketch. A task takes one strip through all the kernels of a chain, on one thread:
///
///     for each kernel:  run all its tasks, from and to the strip's own scratch
///
/// Only the last one's result leaves the thread. The kernels keep their own sketches' tiles.
namespace sureshot::cpu::chain {

constexpr Sketch kSketch{"chain", 1};

/// A byte in one of the chain's operands, or in its scratch.
struct Address {
  static constexpr int kScratch = -1;

  int buffer = kScratch;
  int64_t offset = 0;
};

/// A kernel that another sketch has lowered, and where it works in one strip.
struct Part {
  int64_t function = 0;  ///< among those that are compiled with the chain
  int64_t tasks = 0;
  std::vector<Address> addresses;  ///< its scratch, then its operands
};

using Parts = std::vector<Part>;

loop::Function lower(std::span<const Parts> strips, int operands, int64_t scratch_bytes);

}  // namespace sureshot::cpu::chain
