#pragma once

#include <cstdint>
#include <vector>

#include "loop/split.h"

namespace sureshot::loop {

/// A row-major space cut into boxes of about equal size, each contiguous in that order: the inner axes are
/// whole, one axis is cut, and the outer ones go one value at a time. Tasks are bound to boxes.
///
/// Where an extent is a formula, the boxes are planned for the kernel's usual sizes. A run cuts that axis
/// too, if it is longer than a box holds.
class Grid {
 public:
  /// No box has much more than `points` points. If the innermost axis is the one cut, the cuts fall on
  /// multiples of `granule`.
  Grid(const te::Kernel& kernel, Shape extents, int64_t points, int64_t granule = 1);

  bool is_fixed() const { return sureshot::is_fixed(extents_); }
  Dim tasks() const;
  /// The sides of the largest box that any run has.
  const std::vector<int64_t>& capacity() const { return capacity_; }
  int64_t most_points() const;

  // At the usual sizes.
  const std::vector<int64_t>& box() const { return box_; }
  int64_t count() const;
  int64_t points_in_box() const;
  /// The boxes at the far end of the cut axis may be smaller.
  int64_t points_in_last_box() const;

  /// The range of each axis in the box with this number.
  std::vector<Range> ranges(Writer& writer, const Expr& number) const;
  Expr is_last_box(const Expr& number) const;

 private:
  Shape counts() const;

  Shape extents_;
  std::vector<int64_t> usual_;
  std::vector<int64_t> box_;
  std::vector<int64_t> capacity_;
  int64_t granule_;
  int64_t boxes_along_cut_ = 1;
};

}  // namespace sureshot::loop
