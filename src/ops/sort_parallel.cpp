// A merge sort with a map for each level, in which every element of the result finds its source by bisection.
// Runs are cut to the count, so the best few of many cost little.

#include <bit>

#include "ops/axes.h"
#include "ops/doubling.h"
#include "ops/sorting.h"
#include "ops/view.h"
#include "support/arithmetic.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// Each line as sorted runs, which stand for `span` elements each, keep the first `kept`, and begin `stride`
/// slots apart.
struct Runs {
  Expr span = 1;
  Expr kept = 1;
  Expr stride = 1;
  std::optional<Tensor> positions;  // of the runs' elements; none while each is its own run
};

/// Where a slot lies once the runs are merged in pairs.
struct Slot {
  Expr pair;
  Expr rank;
};

/// One level of the sort.
struct Merge {
  Tensor x;
  int axis = 0;
  Order order = Order::Ascending;
  Runs runs;
  std::function<Slot(const Expr&)> slot_of;

  Expr rank(const te::Indices& at) const { return slot_of(at[axis]).rank; }
  Expr run(const te::Indices& at, int side) const { return slot_of(at[axis]).pair * 2 + side; }

  Expr length(const te::Indices& at, int side) const {
    return clamp(Expr(x.dim(axis)) - run(at, side) * runs.span, 0, runs.kept);
  }

  Expr position(const te::Indices& at, int side, const Expr& i) const {
    Expr found = run(at, side) * runs.stride + i;
    if (runs.positions)
      found = (*runs.positions)(with_axis(at, axis, clamp(found, 0, runs.positions->dim(axis) - 1)));
    return clamp(found, 0, x.dim(axis) - 1);
  }

  Expr left_goes_first(const te::Indices& at, const Expr& left, const Expr& right) const {
    return !goes_before(x(with_axis(at, axis, position(at, 1, right))),
                        x(with_axis(at, axis, position(at, 0, left))), order);
  }

  /// For how many of the elements before a slot come from the left run.
  Search search() const {
    return {
        [this](const te::Indices& at) { return max(rank(at) - length(at, 1), 0); },
        [this](const te::Indices& at) { return min(rank(at), length(at, 0)); },
        [this](const te::Indices& at, const Expr& i) { return left_goes_first(at, i - 1, rank(at) - i); }};
  }

  /// The position of a slot's element, given that number.
  Expr source(const te::Indices& at, const Expr& left) const {
    const Expr right = rank(at) - left;
    const Expr takes_left =
        left < length(at, 0) && (right >= length(at, 1) || left_goes_first(at, left, right));
    return select(takes_left, position(at, 0, left), position(at, 1, right));
  }
};

Dim count_slots(const Dim& extent, int64_t span, int64_t kept) {
  if (kept == span) return extent;
  if (span >= extent.most()) return lesser(extent, kept);
  if (!extent.is_constant()) return ceil_div(extent, span) * kept;
  const Dim whole = floor_div(extent, span);
  return whole * kept + lesser(extent - whole * span, kept);
}

/// A kernel for each level, with the runs end to end.
Tensor merge_unrolled(const Tensor& x, int axis, Order order, int64_t count) {
  const Dim extent = x.dim(axis);
  std::optional<Tensor> positions;
  for (int64_t span = 1; span < extent.most(); span *= 2) {
    const int64_t kept = std::min(span, count);
    const int64_t merged = std::min(2 * span, count);
    const Merge merge{x, axis, order, {span, kept, kept, positions}, [&](const Expr& slot) {
                        return Slot{floor_div(slot, merged), mod(slot, merged)};
                      }};
    positions = x.builder().compute(
        with_axis(x.shape(), axis, count_slots(extent, 2 * span, merged)),
        [&](const te::Indices& at) { return merge.source(at, bisect(merge.search(), at, kept)); });
  }
  return positions.value();
}

/// The same kernels for all levels. Each run stays where its elements were, so no size changes.
Tensor merge_in_loop(const Tensor& x, int axis, Order order, const Dim& count) {
  Builder& builder = x.builder();
  const Tensor own = builder.compute(x.shape(), [&](const te::Indices& at) { return at[axis]; });
  return by_doubling(own, x.dim(axis), [&](const Tensor& positions, const Dim& level) {
    const Expr span = two_to_the(level);
    const Merge merge{x, axis, order, {span, min(span, count), span, positions}, [&](const Expr& slot) {
                        return Slot{te::apply(te::Op::ShiftRight, {slot, level + 1}), slot & (span * 2 - 1)};
                      }};
    const Dim bits = lesser(level + 1, std::bit_width(static_cast<uint64_t>(count.most())));
    const Tensor left = bisect_in_loop(builder, merge.search(), x.shape(), bits);
    return builder.compute(x.shape(), [&](const te::Indices& at) { return merge.source(at, left(at)); });
  });
}

}  // namespace

Tensor sort_in_parallel(const Tensor& x, int axis, Order order, const Dim& count) {
  const Tensor merged = takes_loop(x.builder(), x.dim(axis)) ? merge_in_loop(x, axis, order, count)
                                                             : merge_unrolled(x, axis, order, count.most());
  return slice(merged, {{axis, 0, count}});
}

}  // namespace sureshot::ops
