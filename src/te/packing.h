#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace sureshot::te {

/// A layout that a schedule asks for, for a constant operand: its elements in the order that the loops read
/// them, `[outer...][panel][depth...][lane]`. A panel is `width` of the columns; the last is padded with
/// zeros. For a dot instruction, each lane holds a `group` of adjacent steps of the last depth axis, which is
/// padded likewise.
struct Packing {
  /// A loop over the operand as it was: its stride counts elements there.
  struct Axis {
    int64_t extent = 1;
    int64_t stride = 0;

    auto operator<=>(const Axis&) const = default;
  };

  int64_t offset = 0;
  std::vector<Axis> outer;
  Axis columns;
  int64_t width = 1;
  std::vector<Axis> depth;
  int64_t group = 1;

  int64_t panels() const { return (columns.extent + width - 1) / width; }

  /// The depth axes, with the last one counted in groups.
  std::vector<Axis> grouped_depth() const {
    std::vector<Axis> axes = depth;
    if (group > 1) axes.back() = {(axes.back().extent + group - 1) / group, axes.back().stride * group};
    return axes;
  }

  int64_t panel_elements() const {
    int64_t count = width * group;
    for (const Axis& axis : grouped_depth()) count *= axis.extent;
    return count;
  }

  int64_t elements() const {
    int64_t count = panels() * panel_elements();
    for (const Axis& axis : outer) count *= axis.extent;
    return count;
  }

  auto operator<=>(const Packing&) const = default;
};

}  // namespace sureshot::te
