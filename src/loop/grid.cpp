#include "loop/grid.h"

#include <algorithm>
#include <numeric>

#include "support/arithmetic.h"

namespace sureshot::loop {

Grid::Grid(const te::Kernel& kernel, Shape extents, int64_t points, int64_t granule)
    : extents_(std::move(extents)), box_(extents_.size(), 1), capacity_(box_), granule_(granule) {
  for (const Dim& extent : extents_) usual_.push_back(kernel.usual_value(extent));
  points = std::max<int64_t>(points, 1);
  for (size_t axis = extents_.size(); axis-- > 0; granule = 1) {
    const int64_t extent = usual_[axis];
    box_[axis] = std::min(extent, round_up(ceil_div(extent, ceil_div(extent, points)), granule));
    const int64_t room = round_up(axis == 0 ? points : std::min(points, 2 * extent), granule);
    capacity_[axis] = extents_[axis].is_constant() ? box_[axis] : std::min(room, extents_[axis].most());
    boxes_along_cut_ = ceil_div(extent, box_[axis]);
    if (boxes_along_cut_ > 1) break;
    points = std::max<int64_t>(points / extent, 1);
  }
}

Shape Grid::counts() const {
  Shape counts;
  for (size_t axis = 0; axis < box_.size(); ++axis)
    counts.push_back(ceil_div(extents_[axis], capacity_[axis]));
  return counts;
}

Dim Grid::tasks() const { return element_count(counts()); }

int64_t Grid::most_points() const {
  return std::reduce(capacity_.begin(), capacity_.end(), int64_t{1}, std::multiplies());
}

int64_t Grid::count() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < box_.size(); ++axis) count *= ceil_div(usual_[axis], box_[axis]);
  return count;
}

int64_t Grid::points_in_box() const {
  int64_t points = 1;
  for (const int64_t size : box_) points *= size;
  return points;
}

int64_t Grid::points_in_last_box() const {
  int64_t points = 1;
  for (size_t axis = 0; axis < box_.size(); ++axis) points *= (usual_[axis] - 1) % box_[axis] + 1;
  return points;
}

std::vector<Range> Grid::ranges(Writer& writer, const Expr& number) const {
  const Shape boxes = counts();
  const te::Indices place = te::unflatten(number, boxes);
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    Expr size = capacity_[axis];
    if (!extents_[axis].is_constant() && capacity_[axis] > 1) {  // the boxes of a run share the axis evenly
      const int64_t granule = axis + 1 == box_.size() ? granule_ : 1;
      const Expr units = floor_div(Expr(extents_[axis] - 1), Expr(greater(boxes[axis], 1) * granule)) + 1;
      size = writer.let("size", clamp(units * granule, 1, size));
    }
    const Expr begin = writer.hoist(place[axis] * size);
    ranges.push_back(
        {begin, capacity_[axis] == 1 ? begin + 1 : writer.hoist(min(begin + size, extents_[axis]))});
  }
  return ranges;
}

Expr Grid::is_last_box(const Expr& number) const {
  return equal(mod(number, boxes_along_cut_), boxes_along_cut_ - 1);
}

}  // namespace sureshot::loop
