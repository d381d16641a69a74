#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "memory/conflicts.h"
#include "memory/sections.h"
#include "memory/tournament.h"

namespace sureshot::memory {

struct Problem {
  std::vector<Buffer> buffers;
  Conflicts conflicts;
  Sections sections;
};

/// What to try first. It decides which plan is found, and how soon, but not whether there is one.
struct Preferences {
  std::vector<int> buffer_ranks;   ///< a permutation: of the buffers that could lie in a spot, 0 goes first
  std::vector<int> section_order;  ///< where to build first
  bool level = false;              ///< builds wherever the floor is lowest; the order only breaks ties
};

/// The sections whose buffers, as they stand, cannot all fit. No other buffer is to blame.
using DeadEnd = std::optional<Stretch>;

/// An arena that is filled from the bottom up, and whose changes can be undone.
///
/// If any plan fits the capacity then a canonical one does, and only those are built. In a canonical plan
///  - every buffer rests on another or on the bottom, and no gap below it could hold it;
///  - of two buffers with one lifetime that could swap places, the better ranked is the lower.
///
/// The idea, and that of bounding each section, is from MiniMalloc (Moffitt, ASPLOS 2023).
class PartialPlan {
 public:
  /// No section may hold more than `capacity`. Each visit to a buffer or a section is taken from `steps`.
  PartialPlan(const Problem& problem, int64_t capacity, Preferences preferences, int64_t& steps);

  /// A buffer that can lie as low as any unplaced one that it conflicts with. None if the plan is complete.
  std::optional<int> next();

  /// Whether the buffer, if it lay as low as it can, would rest on something.
  bool is_supported(int buffer) const { return buffers_[buffer].supported; }

  /// The two choices for the `next` buffer: it lies as low as it can, or on one that is not yet placed.
  DeadEnd place(int buffer);
  DeadEnd postpone(int buffer);

  struct Checkpoint {
    size_t buffer_changes;
    size_t section_changes;
  };
  Checkpoint checkpoint() const { return {buffer_trail_.size(), section_trail_.size()}; }
  /// Whether a buffer that is live in `stretch` has changed.
  bool changed_since(Checkpoint checkpoint, Stretch stretch) const;
  void roll_back(Checkpoint checkpoint);

  std::vector<int64_t> offsets() const;

 private:
  static constexpr int64_t kFinished = std::numeric_limits<int64_t>::max();

  struct BufferState {
    int64_t lowest = 0;  // it can lie no lower; once it is placed, its offset
    int64_t ground = 0;  // the top of the placed buffers that it conflicts with
    bool supported = true;
    bool placed = false;
  };
  struct SectionState {
    int64_t floor = 0;  // the least `lowest` of its unplaced buffers, or kFinished
    int64_t unplaced_bytes = 0;
  };

  int64_t size(int buffer) const { return problem_.buffers[buffer].size; }
  Stretch lifetime(int buffer) const { return problem_.sections.lifetimes[buffer]; }
  int rank(int buffer) const { return preferences_.buffer_ranks[buffer]; }

  int best_on_floor(int section);
  DeadEnd raise_floors(Stretch stretch);
  void set_floor(int section, int64_t floor);
  BufferState& change_buffer(int buffer);
  SectionState& change_section(int section);

  const Problem& problem_;
  int64_t capacity_;
  Preferences preferences_;
  int64_t& steps_;

  std::vector<BufferState> buffers_;
  std::vector<SectionState> sections_;
  std::vector<std::pair<int, BufferState>> buffer_trail_;
  std::vector<std::pair<int, SectionState>> section_trail_;

  std::vector<int> section_ranks_;
  Tournament<std::pair<int64_t, int>> agenda_;  // for each section: its floor if that counts, and its rank
};

}  // namespace sureshot::memory
