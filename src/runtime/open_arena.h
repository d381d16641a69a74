#pragma once

#include <vector>

#include "artifact/manifest.h"
#include "memory/placer.h"
#include "runtime/growing_buffer.h"
#include "support/formula_table.h"

namespace sureshot::runtime {

/// The memory of an open plan, in one context: the blocks, which it places as a run learns their sizes, and
/// the growing buffers. Where sizes repeat, it does no more than compare them.
///
/// A stage that stays below what the run has needed already costs no memory. So its blocks get some room to
/// spare, and stay where they are while their sizes change a little, as those of a detector's finds do.
class OpenArena {
 public:
  /// Its arguments outlive it.
  OpenArena(const artifact::Manifest& manifest, FormulaTable& formulas, KeptBuffers& buffers);

  /// After that of the buffers.
  void begin_run();
  /// Places the blocks that are due as this segment begins.
  void place_blocks(int segment) {
    if (stage_of_segment_[segment] >= 0) enter(stages_[stage_of_segment_[segment]]);
  }
  GrowingBuffer& growing_buffer(int64_t index) { return *growing_[index]; }

  /// Of a block. The reference stays valid, and up to date.
  void* const& address_of(int64_t block) const { return addresses_[block]; }
  /// Goes up whenever a block moves.
  int64_t moves() const { return moves_; }
  /// Of the latest run. The growing buffers count in both figures.
  memory::Height height() const;

 private:
  /// Of all the blocks of a stage that have one formula.
  struct Size {
    FormulaTable::Cell cell;
    int64_t bytes = 0;
    int64_t room = 0;  // that they were placed with
  };
  struct Spot {
    int block;
    int64_t offset = 0;
    int64_t room = 0;
  };
  /// The blocks that are placed as one segment begins.
  struct Stage {
    int segment = 0;
    std::vector<Size> sizes;
    std::vector<std::pair<int, int>> blocks;  // each with the number of its size
    std::vector<int> survivors;               // of earlier stages, which may hold something then
    std::vector<Spot> obstacles;              // its blocks that later stages are placed around
    bool is_placed = false;                   // around the earlier stages as they lie
    bool has_slack = false;
    memory::Height height;
    int64_t measured_at = -1;  // the `size_changes_` that its lower bound is for
  };

  void find_obstacles(std::span<const artifact::Block> blocks);
  void enter(Stage& stage);
  bool take_sizes(Stage& stage);
  bool costs_nothing(const memory::Height& height) const;
  int64_t most_slack() const;
  bool still_suits(const Stage& stage) const;
  void place(Stage& stage);
  void place(Stage& stage, int64_t slack);
  void make_room(const Stage& stage);
  void locate(int block) { addresses_[block] = static_cast<std::byte*>(base_) + placer_.offsets()[block]; }

  const FormulaTable& formulas_;
  memory::Placer placer_;
  GrowingBuffer& arena_;
  std::vector<GrowingBuffer*> growing_;
  std::vector<Stage> stages_;
  std::vector<int> stage_of_segment_;  // or -1
  std::vector<int64_t> sizes_;
  std::vector<int64_t> rooms_;
  int64_t size_changes_ = 0;
  std::vector<void*> addresses_;
  void* base_ = nullptr;  // of those addresses
  int64_t moves_ = 0;
  memory::Height height_;
};

}  // namespace sureshot::runtime
