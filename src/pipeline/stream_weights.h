#pragma once

#include <span>
#include <vector>

#include "memory/planner.h"

namespace sureshot {

/// Bytes of the weights' section.
struct WeightRange {
  int64_t offset = 0;
  int64_t size = 0;
};

/// When a GPU holds which weights, if each run copies them into the arena.
struct WeightStream {
  /// Weights that one copy brings.
  struct Stay {
    int64_t from = 0;
    memory::Buffer life{};  ///< from the launch beside which the copy may begin, to the last that reads them
    int first_reader = 0;
  };

  std::vector<Stay> stays;                   ///< in the order of their copies
  std::vector<std::vector<size_t>> stay_of;  ///< for each launch, of each range that it reads
};

/// Copies run ahead of the launches by one launch, or by as many as read `window_bytes` between them. Weights
/// that are read again so soon stay; others are copied again.
WeightStream stream_weights(std::span<const std::vector<WeightRange>> read_by_launch, int64_t window_bytes);

}  // namespace sureshot
