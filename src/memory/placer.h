#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memory/conflicts.h"

namespace sureshot::memory {

/// A buffer whose size only a run knows. Those of one stage are placed together, after all earlier stages.
struct Life {
  int first_step = 0;
  int last_step = 0;
  int stage = 0;
};

/// A list of all buffers. Placed in that order, each at its lowest free offset, they make a plan for any
/// sizes.
using Order = std::vector<int>;

/// The top of a plan, and the most bytes that are live in one of its steps.
struct Height {
  int64_t bytes = 0;
  int64_t lower_bound_bytes = 0;

  /// Whether a better plan would save too little to look for it.
  bool is_tight() const { return bytes <= lower_bound_bytes + lower_bound_bytes / 16; }
  Height joined(const Height& other) const;
};

/// Turns orders into offsets, for the sizes at hand. That takes a few nanoseconds for each pair of buffers
/// that are live at once, and allocates nothing.
class Placer {
 public:
  /// There is at least one order.
  Placer(std::span<const Life> lives, std::span<const Order> orders);

  /// Gives a stage's buffers their offsets, around those of earlier stages, which do not move. It takes the
  /// first order that is tight, or else the best. `sizes` are those of all buffers, and every offset is a sum
  /// of some. Later stages must then be placed anew.
  Height place(int stage, std::span<const int64_t> sizes);
  Height place_all(std::span<const int64_t> sizes);
  /// The most bytes that are live in a step with one of the stage's buffers.
  int64_t lower_bound(int stage, std::span<const int64_t> sizes) const;

  std::span<const int64_t> offsets() const { return offsets_; }

 private:
  /// A stage's buffers in one order, each with those that it must avoid: they are placed before it, and live
  /// in a step with it.
  struct Sequence {
    std::vector<std::pair<int, int>> buffers;  // each with the number of its obstacles
    std::vector<int> obstacles;                // end to end
  };
  struct Stage {
    std::vector<Sequence> sequences;
    std::vector<Event> timeline;  // of its buffers, and of those that they meet from earlier stages
  };

  void add_order(std::span<const Life> lives, const Conflicts& conflicts, const Order& order);
  void add_timelines(std::span<const Buffer> buffers);
  int64_t fit(Sequence& sequence, std::span<const int64_t> sizes);

  std::vector<Stage> stages_;
  std::vector<int64_t> offsets_;
};

/// Without sizes, they all have size 0.
std::vector<Buffer> buffers_of(std::span<const Life> lives, std::span<const int64_t> sizes = {});

}  // namespace sureshot::memory
