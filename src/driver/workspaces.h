#pragma once

#include <map>

#include "driver/compile.h"
#include "memory/planner.h"

namespace sureshot {

/// The workspaces of all launches. Variants share one plan of memory, and have the same steps, but not the
/// same schedules. So each one's n-th workspace of a step lies in the same buffer, which is large enough for
/// any.
class Workspaces {
 public:
  explicit Workspaces(std::span<const Variant> variants);

  const std::vector<memory::Buffer>& buffers() const { return buffers_; }
  /// Which of those a launch of a variant takes, if any.
  std::optional<size_t> of(size_t variant, size_t launch) const;

 private:
  std::vector<memory::Buffer> buffers_;
  std::map<std::pair<size_t, size_t>, size_t> taken_;
};

}  // namespace sureshot
