#pragma once

#include "schedule/cpu/contraction.h"
#include "schedule/panels.h"

namespace sureshot::cpu::contraction {

/// Where one task's tiles find the right factor, a panel at a time: in operands that were packed when
/// compiling, or in a copy that the task stages.
class RightFactor {
 public:
  /// `task` has the task's batch and outer column axes, and `panels` are its own. `are_new` says whether the
  /// task before it had others.
  RightFactor(const Problem& problem, const Geometry& geometry, loop::Writer& writer,
              const te::Substitution& task, loop::Range panels, const te::Expr& are_new);

  /// The factor at one column of a panel. `at` has the other axes.
  te::Expr value(const te::Substitution& at, const te::Expr& panel, const te::Expr& lane) const;
  /// Likewise any expression, with its packed operands read in their new places.
  te::Expr in_panel(const te::Expr& expr, te::Substitution at, const te::Expr& panel,
                    const te::Expr& lane) const;
  /// In a packed operand, or in the copy.
  te::Expr address(int buffer, const te::Substitution& at, const te::Expr& panel, const te::Expr& lane) const;

  const std::map<int, te::Packing>& packings() const { return packings_; }

 private:
  Panels panels_over(std::vector<int> outer, std::vector<int> depth) const;
  void pack(const te::Expr& load);
  void stage(loop::Writer& writer, const loop::Array& copy, const te::Substitution& task) const;
  te::Expr one_step() const;

  const Problem& problem_;
  int64_t width_;
  loop::Range panels_;
  std::map<int, Panels> layouts_;  // by buffer
  std::map<int, te::Packing> packings_;
  std::optional<loop::Array> copy_;
};

}  // namespace sureshot::cpu::contraction
