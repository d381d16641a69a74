#include "ops/sort.h"

#include <bit>

#include "ops/axes.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/arithmetic.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Expr goes_before(const Expr& a, const Expr& b, Order order) {
  if (order == Order::Descending) return goes_before(b, a, Order::Ascending);
  return is_float(a.type()) ? equal(a, a) && !(b <= a) : a < b;
}

/// Each line as sorted runs, which stand for `span` elements each and keep the first `kept`.
struct Runs {
  int64_t span = 1;
  int64_t kept = 1;
  std::optional<Tensor> positions;  // of the runs' elements, end to end; none while each is its own run

  Expr at(const te::Indices& line, int axis, const Expr& slot) const {
    return positions ? (*positions)(with_axis(line, axis, clamp(slot, 0, positions->dim(axis) - 1))) : slot;
  }
};

Runs merge_pairs(const Tensor& x, int axis, Order order, const Runs& runs, int64_t count) {
  const Dim extent = x.dim(axis);
  Runs merged{2 * runs.span, std::min(2 * runs.kept, count)};
  const Dim whole = floor_div(extent, merged.span);
  const Dim slots = merged.kept == merged.span     ? extent
                    : merged.span >= extent.most() ? lesser(extent, merged.kept)
                    : extent.is_constant()
                        ? whole * merged.kept + lesser(extent - whole * merged.span, merged.kept)
                        : ceil_div(extent, merged.span) * merged.kept;

  merged.positions = x.builder().compute(with_axis(x.shape(), axis, slots), [&](const te::Indices& at) {
    const Expr pair = floor_div(at[axis], merged.kept);
    const Expr rank = mod(at[axis], merged.kept);
    const auto length = [&](int side) {
      return clamp(Expr(extent) - (pair * 2 + side) * runs.span, 0, runs.kept);
    };
    const auto position = [&](int side, const Expr& i) {
      return clamp(runs.at(at, axis, (pair * 2 + side) * runs.kept + i), 0, extent - 1);
    };
    const auto left_goes_first = [&](const Expr& left, const Expr& right) {
      return !goes_before(x(with_axis(at, axis, position(1, right))),
                          x(with_axis(at, axis, position(0, left))), order);
    };
    // How many of the elements before this one come from the left run.
    const Expr left = bisect(max(rank - length(1), 0), min(rank, length(0)), runs.kept,
                             [&](const Expr& i) { return left_goes_first(i - 1, rank - i); });
    const Expr right = rank - left;
    const Expr takes_left = left < length(0) && (right >= length(1) || left_goes_first(left, right));
    return select(takes_left, position(0, left), position(1, right));
  });
  return merged;
}

}  // namespace

Sorted sort(const Tensor& x, int axis, Order order, const Dim& count) {
  require_number(x);
  const Dim extent = x.dim(axis);
  if (count.most() < 0 || !never_exceeds(count, extent))
    refuse("cannot take {} elements from axis {} of {}", to_string(count), axis, to_string(x.shape()));
  Runs runs;
  while (runs.span < extent.most() && count != 0) runs = merge_pairs(x, axis, order, runs, count.most());

  const Shape shape = with_axis(x.shape(), axis, count);
  const Tensor positions = runs.positions
                               ? slice(*runs.positions, {{axis, 0, count}})
                               : x.builder().compute(shape, [](const te::Indices&) { return Expr(0); });
  return {x.builder().compute(shape,
                              [&](const te::Indices& at) { return x(with_axis(at, axis, positions(at))); }),
          positions};
}

Expr bisect(const Expr& least, const Expr& most, int64_t longest,
            const std::function<Expr(const Expr&)>& holds) {
  Expr found = least;
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(longest)); step > 0; step /= 2) {
    const Expr further = min(found + step, most);
    found = select(holds(further), further, found);
  }
  return found;
}

}  // namespace sureshot::ops
