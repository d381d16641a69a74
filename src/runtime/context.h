#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "artifact/manifest.h"
#include "runtime/open_arena.h"
#include "runtime/sizes.h"
#include "runtime/state_update.h"
#include "runtime/stop_check.h"
#include "runtime/task_counts.h"
#include "runtime/tensors.h"
#include "support/script_runner.h"

namespace sureshot::runtime {

/// All that a run writes to, apart from its results and its state. It serves one run at a time.
///
/// This part follows the script, and has memory ready for each segment. A subclass launches the kernels.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  Sizes& sizes() { return sizes_; }
  /// The caller's buffers, in the model's order: to be filled in before each run. Where an output has no
  /// data, the run allocates it, and gives the binding its owner.
  std::span<Binding> inputs() { return inputs_; }
  std::span<Binding> outputs() { return outputs_; }
  /// The caller attaches a state before each run, and commits or rolls back after it.
  StateUpdate& state_update() { return state_update_; }

  bool has_tensors_on_gpu() const {
    return std::ranges::any_of(inputs_, &Binding::on_gpu) || std::ranges::any_of(outputs_, &Binding::on_gpu);
  }

  /// `nanoseconds`, unless null, receives each launch's time, over all trips. Returns -1, or the launch that
  /// met an index out of range.
  virtual int64_t run(int64_t* nanoseconds) = 0;

  /// Of the latest run.
  memory::Height arena_height() const;
  /// What it has come to hold for open sizes.
  int64_t grown_bytes() const { return buffers_.capacity(); }

 protected:
  /// Only the kernels of that one of the manifest's targets run.
  Context(const artifact::Manifest& manifest, int64_t target, Allocator allocator,
          std::unique_ptr<StateMemory> state_memory);

  void begin_run(int64_t* nanoseconds);
  /// Follows the script to the next segment that has kernels, once the last has set its symbols. At the end
  /// it gives -1, and the outputs have their final shapes.
  int next_segment();
  /// Before a segment writes an output whose size the run decides. It may have been written before.
  virtual void grow_output(size_t index, int64_t bytes) = 0;

  std::span<const artifact::Kernel> kernels_of(int segment) const { return segments_[segment].kernels; }
  bool sets_symbols(int segment) const { return !segments_[segment].symbols.empty(); }
  const TaskCounts& tasks_of(int segment) const { return segments_[segment].tasks; }

  /// Whether it is a block, a growing buffer or a state's tensor, which may move as a segment begins.
  bool is_movable(const artifact::Buffer& buffer) const;
  /// Where such a one lies. The reference stays valid, and up to date.
  void* const& base_of(const artifact::Buffer& buffer);
  /// Goes up whenever a block moves.
  int64_t block_moves() const { return arena_ ? arena_->moves() : 0; }
  KeptBuffers& kept_buffers() { return buffers_; }

 private:
  struct Growth {
    artifact::Space space;
    int64_t index;
    FormulaTable::Cell bytes;
  };
  struct Segment {
    std::span<const artifact::Kernel> kernels;
    TaskCounts tasks;
    std::vector<int> symbols;  // that its kernels may set
    std::vector<Growth> growths;
  };

  void add_segment(std::span<const artifact::Kernel> kernels, int64_t target);
  void add_growth(const artifact::Growth& growth);
  void prepare(int segment);

  const artifact::Manifest& manifest_;
  Sizes sizes_;
  StopCheck stop_check_;
  ScriptRunner script_;
  KeptBuffers buffers_;
  StateUpdate state_update_;
  std::optional<OpenArena> arena_;
  std::vector<Segment> segments_;
  int segment_ = -1;  // the one that runs
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
};

}  // namespace sureshot::runtime
