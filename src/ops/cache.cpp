#include "ops/cache.h"

#include "graph/joint_sizes.h"
#include "ops/axes.h"
#include "ops/concat.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {

using te::Expr;

Starts bound_starts(Builder& builder, const Dim& batch, const std::function<Claim(const Expr& entry)>& claim,
                    const Dim& count, const Dim& length, const std::string& reason) {
  const Dim room = length - count;
  // A bad claim counts as the first position that has no room, so that checking needs no symbol of its own.
  const auto extreme = [&](te::Reducer reducer, Expr Claim::* bound) {
    const auto of_entry = [&](const Expr& entry) {
      const Claim own = claim(entry);
      return select(own.is_valid && own.low >= 0 && own.high <= room, own.*bound, room + 1);
    };
    if (batch == 1) return builder.compute({}, [&](const te::Indices&) { return of_entry(0); });
    const Tensor total = builder.reduce(
        {}, reducer, {batch}, [&](const te::Indices&, const te::Indices& r) { return of_entry(r[0]); });
    return map(total, [&](const Expr& value) { return select(Expr(batch) > 0, value, 0); });
  };
  // Their usual values follow from this limit, and `room` is 0 where a prompt is as long as the usual cache.
  const Shape bounds = joint_sizes(
      {extreme(te::Reducer::Min, &Claim::low), extreme(te::Reducer::Max, &Claim::high)}, length + 1);
  builder.require_at_most(bounds[1], room, reason);
  return {bounds[0], bounds[1]};
}

Tensor update_cache(const Tensor& cache, int axis, const Starts& starts, const Dim& count, const Dim& length,
                    const Builder::Element& element) {
  const Tensor rows = cache.builder().compute(
      with_axis(cache.shape(), axis, starts.greatest - starts.least + count),
      [&](const te::Indices& at) { return element(with_axis(at, axis, at[axis] + starts.least)); });
  return overwrite_rows(cache, axis, starts.least, rows, length);
}

Tensor put_rows(const Tensor& cache, int axis, const Tensor& positions, const Tensor& rows) {
  Builder& builder = cache.builder();
  const Dim capacity = cache.dim(axis);
  const Dim count = positions.dim(0);
  require_indices(positions);
  require_same_type(cache, rows);
  require_shape(rows, with_axis(cache.shape(), axis, count));
  const auto position = [&](const Expr& i) {
    const Expr given = te::cast(DType::I64, positions({i}));
    return select(given < 0, given + capacity, given);
  };
  const Starts starts = bound_starts(
      builder, count, [&](const Expr& i) { return Claim{position(i), position(i), te::boolean(true)}; }, 1,
      capacity, fmt::format("an index is out of range for axis {} of {}", axis, to_string(cache.shape())));
  const Tensor writers =
      builder.reduce({starts.greatest - starts.least + 1}, te::Reducer::Max, {count},
                     [&](const te::Indices& at, const te::Indices& i) {
                       return select(equal(position(i[0]), at[0] + starts.least), i[0], -1);
                     });
  return update_cache(cache, axis, starts, 1, capacity, [&](const te::Indices& at) {
    const Expr writer = writers({at[axis] - starts.least});
    return guard(writer < 0, cache(at), rows(with_axis(at, axis, writer)));
  });
}

}  // namespace sureshot::ops
