#include "loop/grid.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace sureshot::loop {

Grid::Grid(std::vector<int64_t> extents, int64_t points, int64_t granule)
    : extents_(std::move(extents)), box_(extents_.size(), 1) {
  points = std::max<int64_t>(points, 1);
  for (size_t axis = extents_.size(); axis-- > 0; granule = 1) {
    const int64_t extent = extents_[axis];
    box_[axis] = std::min(extent, round_up(ceil_div(extent, ceil_div(extent, points)), granule));
    boxes_along_cut_ = ceil_div(extent, box_[axis]);
    if (boxes_along_cut_ > 1) break;
    points = std::max<int64_t>(points / extent, 1);
  }
}

int64_t Grid::count() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < box_.size(); ++axis) count *= ceil_div(extents_[axis], box_[axis]);
  return count;
}

int64_t Grid::points_in_box() const {
  int64_t points = 1;
  for (const int64_t size : box_) points *= size;
  return points;
}

int64_t Grid::points_in_last_box() const {
  int64_t points = 1;
  for (size_t axis = 0; axis < box_.size(); ++axis) points *= (extents_[axis] - 1) % box_[axis] + 1;
  return points;
}

std::vector<Range> Grid::ranges(Writer& writer, const Expr& number) const {
  Shape counts;
  for (size_t axis = 0; axis < box_.size(); ++axis) counts.emplace_back(ceil_div(extents_[axis], box_[axis]));
  const te::Indices place = te::unflatten(number, counts);
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    const Expr begin = writer.hoist(place[axis] * box_[axis]);
    ranges.push_back({begin, writer.hoist(min(begin + box_[axis], extents_[axis]))});
  }
  return ranges;
}

Expr Grid::is_last_box(const Expr& number) const {
  return equal(mod(number, boxes_along_cut_), boxes_along_cut_ - 1);
}

}  // namespace sureshot::loop
