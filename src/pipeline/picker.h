#pragma once

#include <string>
#include <vector>

#include "schedule/space.h"
#include "te/kernel.h"

namespace sureshot {

struct Pick {
  Point point;
  double predicted_us = 0;  ///< on one thread of a CPU, or on the whole of a GPU
};

/// Chooses schedules. The driver knows no more of how than this.
class Picker {
 public:
  virtual ~Picker() = default;

  /// Valid points of the kernel's space, the best first; at least one, if it has any.
  virtual std::vector<Pick> rank(const te::Kernel& kernel, const Space& space) = 0;
  /// Whether several threads may call `rank` at once.
  virtual bool is_thread_safe() const { return false; }

  /// What `inspect` says picked the schedules.
  virtual std::string description() const = 0;
  /// The timings that it has taken so far.
  virtual int64_t measurements() const { return 0; }
};

}  // namespace sureshot
