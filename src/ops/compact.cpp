#include "ops/compact.h"

#include "ops/arithmetic.h"
#include "ops/axes.h"
#include "ops/doubling.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/scatter.h"
#include "ops/sort.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Expr is_same(const Expr& a, const Expr& b) { return equal(a, b) || (!equal(a, a) && !equal(b, b)); }

Tensor inverse_of(const Tensor& permutation) {
  const Tensor own = permutation.builder().compute(permutation.shape(), [](const auto& at) { return at[0]; });
  return permutation.builder().threads() == Threads::Many
             ? sort(permutation, 0, Order::Ascending, permutation.dim(0)).positions
             : scatter_elements(own, permutation, own, 0, te::Reducer::None);
}

/// A number for each slice, ordered as the slices are: its one element, or how many slices go before it.
Tensor keys_of(const Tensor& x, int axis) {
  Builder& builder = x.builder();
  const Dim count = x.dim(axis);
  const Dim width = element_count(with_axis(x.shape(), axis, 1));
  const Tensor rows =
      reshape(transpose(x.type() == DType::Bool ? cast(x, DType::U8) : x, moving_axis(x.rank(), axis, 0)),
              {count, width});
  if (width == 1) return reshape(rows, {count});

  // Twice the first column in which two differ, and 1 more unless it puts the second before the first.
  const Tensor verdicts =
      builder.reduce({count, count}, te::Reducer::Min, {width}, [&](const auto& at, const auto& r) {
        const Expr a = rows({at[0], r[0]});
        const Expr b = rows({at[1], r[0]});
        return select(is_same(a, b), INT64_MAX, r[0] * 2 + select(equal(b, b) && !(a <= b), 0, 1));
      });
  return reshape(reduce_sum(map(verdicts, [](const Expr& verdict) { return 1 - mod(verdict, 2); }), {1}),
                 {count});
}

/// Each true element's position is written where it belongs. So is each other's, until the next replaces it.
Tensor positions_in_order(const Tensor& mask, const Tensor& counts, const Dim& longest) {
  Builder& builder = mask.builder();
  const int axis = mask.rank() - 1;
  const DType type = mask.dim(axis).most() <= INT32_MAX ? DType::I32 : DType::I64;
  const auto write = [&](te::Procedure& p, const te::Indices& line) {
    const Expr count = p.local(0);
    p.repeat(mask.dim(axis), [&](const Expr& i) {
      p.set(p.result(with_axis(line, axis, min(count, longest))), te::cast(type, i));
      p.set(count, count + te::cast(DType::I64, mask(with_axis(line, axis, i))));
    });
  };
  const Tensor found =
      builder.procedure(type, with_axis(mask.shape(), axis, longest + 1), counts.shape(), write);
  return builder.compute(with_axis(mask.shape(), axis, longest), [&](const te::Indices& at) {
    const Expr position = te::cast(DType::I64, found(at));
    return element_count(counts.shape()) == 1
               ? position
               : select(at[axis] < counts(with_axis(at, axis, 0)), position, 0);
  });
}

/// Each finds its own by bisection, among the counts of the true elements before each position.
Tensor positions_in_parallel(const Tensor& ones, const Dim& longest) {
  Builder& builder = ones.builder();
  const int axis = ones.rank() - 1;
  const Tensor before = scan(ones, te::Reducer::Sum, axis, /*exclusive=*/true, /*backwards=*/false);
  const Shape shape = with_axis(ones.shape(), axis, longest);
  return builder.compute(
      shape, bisect_axis(builder, shape, ones.dim(axis), [&](const te::Indices& at, const Expr& i) {
        return te::cast(DType::I64, before(with_axis(at, axis, i))) <= at[axis];
      }));
}

}  // namespace

Found find_true(const Tensor& mask) {
  require_type(mask, DType::Bool);
  const int axis = mask.rank() - 1;
  const Dim extent = mask.dim(axis);
  const Tensor ones = cast(mask, extent.most() <= INT32_MAX ? DType::I32 : DType::I64);
  const Tensor counts = cast(reduce_sum(ones, {axis}), DType::I64);
  Builder& builder = mask.builder();
  const Dim longest = builder.size_from(reduce_max(counts, axes_between(0, axis)),
                                        element_count(mask.shape()) == 0 ? 0 : extent);
  return {builder.threads() == Threads::Many ? positions_in_parallel(ones, longest)
                                             : positions_in_order(mask, counts, longest),
          counts};
}

Tensor nonzero(const Tensor& x) {
  const Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  const Tensor positions = find_true(reshape(cast(x, DType::Bool), {element_count(shape)})).positions;
  return x.builder().compute({std::ssize(shape), positions.dim(0)}, [&](const te::Indices& at) {
    return formula_at(te::unflatten(positions({at[1]}), shape), at[0]);
  });
}

Tensor compress(const Tensor& x, const Tensor& condition, int axis) {
  require_rank(condition, 1);
  return gather(x, find_true(slice(condition, {{0, 0, lesser(condition.dim(0), x.dim(axis))}})).positions,
                axis);
}

Unique unique(const Tensor& x, int axis, bool sorted) {
  Builder& builder = x.builder();
  const Dim extent = x.dim(axis);
  const Sorted order = sort(keys_of(x, axis), 0, Order::Ascending, extent);
  const Tensor is_new = builder.compute({extent}, [&](const te::Indices& at) {
    return equal(at[0], 0) || !is_same(order.values(at), order.values({max(at[0] - 1, 0)}));
  });
  const Tensor starts = find_true(is_new).positions;
  const Dim count = starts.dim(0);
  Tensor firsts = gather(order.positions, starts, 0);
  Tensor counts = builder.compute({count}, [&](const te::Indices& at) {
    return guard(at[0] + 1 < count, starts({at[0] + 1}), extent) - starts(at);
  });
  const Tensor seen =
      scan(cast(is_new, DType::I64), te::Reducer::Sum, 0, /*exclusive=*/false, /*backwards=*/false);
  Tensor numbers = map(gather(seen, inverse_of(order.positions), 0), [](const Expr& n) { return n - 1; });
  if (!sorted) {
    const Sorted by_first = sort(firsts, 0, Order::Ascending, count);
    firsts = by_first.values;
    counts = gather(counts, by_first.positions, 0);
    numbers = gather(inverse_of(by_first.positions), numbers, 0);
  }
  return {gather(x, firsts, axis), firsts, numbers, counts};
}

}  // namespace sureshot::ops
