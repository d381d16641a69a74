#pragma once

#include "schedule/cpu/contraction.h"
#include "schedule/panels.h"

namespace sureshot::cpu::contraction {

/// Where one task's tiles find the right factor, a panel at a time: in operands that were packed when
/// compiling, or in a copy that the task stages.
class RightFactor {
 public:
  /// `panels` are the task's own.
  RightFactor(const Problem& problem, const Geometry& geometry, loop::Writer& writer, loop::Range panels);

  /// If there is a copy, makes it hold `taps`. `task` has the task's batch and outer column axes, and
  /// `is_stale` says whether the copy holds anything else.
  void stage(loop::Writer& writer, const te::Substitution& task, const Taps& taps, const te::Expr& is_stale);

  /// The column of a tile's lane.
  te::Expr column(const te::Expr& panel, const te::Expr& lane) const;
  /// The factor at one column of a panel. `at` has the other axes.
  te::Expr value(const te::Substitution& at, const te::Expr& panel, const te::Expr& lane) const;
  /// Likewise any expression, with its packed operands read in their new places.
  te::Expr in_panel(const te::Expr& expr, te::Substitution at, const te::Expr& panel,
                    const te::Expr& lane) const;
  /// In a packed operand, or in the copy.
  te::Expr address(int buffer, const te::Substitution& at, const te::Expr& panel, const te::Expr& lane) const;

  /// Prefetches, in each stream, one step's share of as many weights as a turn of `steps` loads.
  void stream_weights(loop::Writer& writer, te::Substitution at, const te::Expr& panel, int64_t step,
                      int64_t steps) const;
  /// Likewise, all the scales and zero points of a block.
  void stream_scales(loop::Writer& writer, const te::Substitution& at, const te::Expr& panel) const;

  const std::map<int, te::Packing>& packings() const { return packings_; }

 private:
  /// Where a tile's lane lies, if the tile takes panels of several streams.
  std::pair<te::Expr, te::Expr> panel_and_lane(const te::Expr& tile, const te::Expr& lane) const;
  int64_t step_bytes(int operand) const;
  void prefetch(loop::Writer& writer, int operand, const te::Substitution& at, const te::Expr& panel,
                int64_t bytes_ahead) const;
  Panels panels_over(std::vector<int> outer, std::vector<int> depth) const;
  void pack(const te::Expr& load);
  void fill(loop::Writer& writer, const loop::Array& copy, const te::Substitution& task) const;
  void unpack(loop::Writer& writer, te::Substitution at, const te::Expr& panel, size_t level) const;
  te::Expr one_step() const;

  const Problem& problem_;
  int64_t width_;  // of a panel
  int64_t streams_;
  loop::Range panels_;
  std::map<int, Panels> layouts_;  // by buffer
  std::map<int, te::Packing> packings_;
  std::optional<loop::Array> copy_;
  te::Program staged_;  // with the extents that the copy has room for
  Taps taps_;
};

}  // namespace sureshot::cpu::contraction
