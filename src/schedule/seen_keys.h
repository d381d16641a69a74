#pragma once

#include <functional>

#include "loop/writer.h"
#include "te/visible_keys.h"

namespace sureshot {

/// Writes the code that finds which keys a task of attention has to take. If the mask hides none by position,
/// those are all, and nothing is written.
class SeenKeys {
 public:
  /// The `count` queries from `first` on, at least one. `batch` gives the batch axes.
  struct Queries {
    te::Substitution batch;
    te::Expr first;
    te::Expr count;
  };
  /// Writes a body for the peak of each of the task's queries.
  using EachPeak = std::function<void(const loop::Writer::Body&)>;

  SeenKeys(loop::Writer& writer, const te::Attention& form, const te::PositionMask& mask)
      : writer_(writer), keys_(form.extents[form.key]), mask_(mask) {}

  /// Writes `attend`, which starts its sums and takes the `visible` keys. Under a finite mask, it runs once
  /// more if a query has turned out to see none, and all keys are then visible.
  void write(const std::function<void()>& attend, const EachPeak& each_peak);

  te::KeyRange visible(const Queries& queries);
  /// Those for which the mask's `clear_score` holds.
  te::KeyRange clear(const Queries& queries) { return find(queries, /*is_widest=*/false); }

 private:
  te::KeyRange find(const Queries& queries, bool is_widest);
  te::KeyRange named(const te::KeyRange& range);

  loop::Writer& writer_;
  Dim keys_;
  const te::PositionMask& mask_;
  te::Expr attempt_;
};

/// The share of the scores that a mask leaves, at the kernel's usual sizes. A mask that follows from data is
/// taken to hide none.
double visible_share(const te::Kernel& kernel, const te::Attention& form, const te::PositionMask& mask);

}  // namespace sureshot
