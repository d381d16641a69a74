#include "ops/window.h"

#include <algorithm>

#include "ops/require.h"
#include "support/error.h"
#include "support/misfit.h"

namespace sureshot::ops {
namespace {

using te::Expr;

void check(const Window& window) {
  if (window.size < 1 || window.stride < 1 || window.dilation < 1) {
    refuse("a window's size, stride and dilation must be positive, but are {}, {} and {}", window.size,
           window.stride, window.dilation);
  }
}

/// The elements from the first tap at the first position to the last tap at the last.
Dim sweep_of(const Window& window, const Dim& positions) {
  return (positions - 1) * window.stride + span_of(window);
}

Dim count_positions(const Window& window, const Dim& extent) {
  const Dim room = extent + window.pad_before + window.pad_after - span_of(window);
  if (!window.round_up) return floor_div(room, window.stride) + 1;
  const Dim last = ceil_div(room, window.stride);
  if (!extent.is_constant()) {
    const bool always_starts_inside = never_exceeds(window.pad_after + window.stride, span_of(window));
    return always_starts_inside ? last + 1
                                : lesser(last + 1, ceil_div(extent + window.pad_before, window.stride));
  }
  const bool starts_in_padding = (last * window.stride - window.pad_before).value() >= extent.value();
  return starts_in_padding ? last : last + 1;
}

Shape spatial_extents(const Tensor& x) {
  require_rank_at_least(x, 3);
  const Shape shape = x.shape();
  return {shape.begin() + 2, shape.end()};
}

}  // namespace

Dim span_of(const Window& window) {
  check(window);
  return Dim(window.size - 1) * window.dilation + 1;
}

Dim swept_by(const Window& window, const Dim& positions) {
  check(window);
  return sweep_of(window, positions) - window.pad_before - window.pad_after;
}

Window pad_same(Window window, const Dim& extent, OddPad odd) {
  check(window);
  const Dim missing = sweep_of(window, ceil_div(extent, window.stride)) - extent;
  const Dim total = never_exceeds(window.stride, span_of(window)) ? missing
                    : span_of(window) == 1                        ? 0
                                                                  : greater(missing, 0);
  window.pad_before = odd == OddPad::Before ? ceil_div(total, 2) : floor_div(total, 2);
  window.pad_after = total - window.pad_before;
  window.round_up = false;
  return window;
}

Sliding::Sliding(const Tensor& x, std::vector<Window> windows)
    : Sliding(x.builder(), 0, spatial_extents(x), std::move(windows)) {
  batch_ = x.dim(0);
}

Sliding::Sliding(Builder& builder, Dim batch, Shape extents, std::vector<Window> windows)
    : windows_(std::move(windows)), batch_(std::move(batch)), extents_(std::move(extents)) {
  if (windows_.size() != extents_.size())
    refuse_shapes("a window of {} axes cannot slide over {}", windows_.size(), to_string(extents_));
  for (size_t axis = 0; axis < windows_.size(); ++axis) {
    const Window& window = windows_[axis];
    check(window);
    if (window.pad_before.most() < 0 || window.pad_after.most() < 0)
      refuse("a window's pads cannot be negative, but are {} and {}", to_string(window.pad_before),
             to_string(window.pad_after));
    positions_.push_back(count_positions(window, extents_[axis]));
    const std::string reason = fmt::format(
        "a window that spans {} elements does not fit axis {} of the image {}, padded by {} and {}",
        to_string(span_of(window)), axis, to_string(extents_), to_string(window.pad_before),
        to_string(window.pad_after));
    builder.require_at_most(1, extents_[axis], reason);
    builder.require_at_most(1, positions_.back(), reason);
  }
}

Shape Sliding::result_shape(const Dim& channels) const {
  Shape shape = {batch_, channels};
  shape.insert(shape.end(), positions_.begin(), positions_.end());
  return shape;
}

Shape Sliding::taps() const {
  Shape sizes;
  for (const Window& window : windows_) sizes.emplace_back(window.size);
  return sizes;
}

Expr Sliding::coordinate(size_t axis, const Expr& position, const Expr& tap) const {
  const Window& window = windows_[axis];
  return position * window.stride + tap * window.dilation - window.pad_before;
}

te::Indices Sliding::source(const te::Indices& at, const Expr& channel, std::span<const Expr> tap) const {
  te::Indices from = {at[0], channel};
  for (size_t axis = 0; axis < tap.size(); ++axis) from.push_back(coordinate(axis, at[axis + 2], tap[axis]));
  return from;
}

Expr Sliding::inside(std::span<const Expr> position, std::span<const Expr> tap, bool with_padding) const {
  std::optional<Expr> all;  // tests only the ends that a window really passes
  const auto require = [&](const Expr& condition) { all = all ? *all && condition : condition; };
  for (size_t axis = 0; axis < windows_.size(); ++axis) {
    const Window& window = windows_[axis];
    const Expr index = coordinate(axis, position[axis], tap[axis]);
    const Dim end = with_padding ? extents_[axis] + window.pad_after : extents_[axis];
    const Dim reach = sweep_of(window, positions_[axis]) - window.pad_before;
    if (window.pad_before != 0 && !with_padding) require(index >= 0);
    if (!never_exceeds(reach, end) && (window.round_up || (window.pad_after != 0 && !with_padding)))
      require(index < end);
  }
  return all.value_or(te::boolean(true));
}

bool Sliding::stays_inside(bool with_padding) const {
  const te::Indices any(windows_.size(), te::var(0));
  return inside(any, any, with_padding) == te::boolean(true);
}

Expr Sliding::guarded(const te::Indices& at, std::span<const Expr> tap, te::Reducer reducer,
                      const Expr& term) const {
  if (stays_inside(false)) return term;
  return guard(inside(std::span(at).subspan(2), tap, false), term, te::identity_of(reducer, term.type()));
}

}  // namespace sureshot::ops
