#include "ops/gather.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

void require_in_range(int64_t index, const Tensor& x, int axis) {
  const int64_t extent = x.dim(axis).most();
  if (index < -extent || index >= extent)
    refuse("the index {} is out of range for axis {} of {}", index, axis, to_string(x.shape()));
}

/// Refuses indices that are bound to fail. Returns their values if they are constants.
std::optional<std::vector<te::Scalar>> check_indices(const Tensor& x, const Tensor& indices, int axis) {
  require_indices(indices);
  const int64_t extent = x.dim(axis).most();
  if (extent == 0 && element_count(indices.shape()) != 0) {
    refuse("no index is in range for axis {} of {}", axis, to_string(x.shape()));
  }
  auto known = x.builder().known_elements(indices);
  if (!known) return known;
  for (const te::Scalar& index : *known) require_in_range(index.integer, x, axis);
  return known;
}

void require_same_batch(const Tensor& x, const Tensor& indices, int batch, int most) {
  const Shape a = x.shape();
  const Shape b = indices.shape();
  if (batch >= 0 && batch <= std::min(most, indices.rank()) &&
      std::equal(a.begin(), a.begin() + batch, b.begin()))
    return;
  refuse("the data {} and the indices {} do not share {} batch axes", to_string(a), to_string(b), batch);
}

}  // namespace

te::Expr position_of(const te::Expr& given, const Dim& extent) {
  const te::Expr index = te::cast(DType::I64, given);
  return te::checked(select(index < 0, index + extent, index), extent);
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch) {
  require_same_batch(x, indices, batch, axis);
  // One constant index makes a plain slice, which needs neither a second load nor a check.
  std::optional<Dim> fixed;
  if (const auto known = check_indices(x, indices, axis); known && known->size() == 1) {
    const int64_t index = known->front().integer;
    if (never_exceeds(index < 0 ? -index : index + 1, x.dim(axis)))
      fixed = index < 0 ? x.dim(axis) + index : index;
  }

  Shape shape = x.shape();
  const Shape listed = indices.shape();
  shape.insert(shape.erase(shape.begin() + axis), listed.begin() + batch, listed.end());
  return x.builder().compute(shape, [&](te::Indices at) {
    const auto first = at.begin() + axis;
    const auto last = first + (indices.rank() - batch);
    te::Indices which(at.begin(), at.begin() + batch);
    which.insert(which.end(), first, last);
    const te::Expr position = fixed ? *fixed : position_of(indices(which), x.dim(axis));
    at.insert(at.erase(first, last), position);
    return x(at);
  });
}

Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis) {
  require_element_indices(indices, x, axis);
  check_indices(x, indices, axis);
  return x.builder().compute(indices.shape(), [&](const te::Indices& at) {
    return x(with_axis(at, axis, position_of(indices(at), x.dim(axis))));
  });
}

Tensor gather_slices(const Tensor& x, const Tensor& indices, int batch) {
  require_same_batch(x, indices, batch, std::min(x.rank(), indices.rank() - 1));
  const int depth = depth_of_tuples(indices, x, batch);
  const Shape from = x.shape();
  Shape shape = indices.shape();
  shape.insert(shape.erase(shape.end() - 1), from.begin() + batch + depth, from.end());
  return x.builder().compute(shape, [&](const te::Indices& at) {
    const auto rest = at.begin() + (indices.rank() - 1);
    te::Indices source(at.begin(), at.begin() + batch);
    for (int i = 0; i < depth; ++i)
      source.push_back(position_of(indices(appended(te::Indices(at.begin(), rest), i)), from[batch + i]));
    source.insert(source.end(), rest, at.end());
    return x(source);
  });
}

int depth_of_tuples(const Tensor& indices, const Tensor& x, int batch) {
  require_indices(indices);
  require_rank_at_least(indices, 1);
  const int64_t depth = indices.dim(indices.rank() - 1).value();
  const Shape shape = x.shape();
  if (depth > x.rank() - batch ||
      (element_count(std::span(shape).subspan(batch, depth)) == 0 && element_count(indices.shape()) != 0))
    refuse("the indices {} cannot point into {}", to_string(indices.shape()), to_string(shape));
  const std::vector<te::Scalar> known =
      x.builder().known_elements(indices).value_or(std::vector<te::Scalar>());
  for (size_t i = 0; i < known.size(); ++i)
    require_in_range(known[i].integer, x, batch + static_cast<int>(i % depth));
  return static_cast<int>(depth);
}

Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int time_axis, int batch_axis) {
  require_indices(lengths);
  require_shape(lengths, {x.dim(batch_axis)});
  if (time_axis == batch_axis) refuse("the axes of the time and of the batch are both {}", time_axis);
  return x.builder().compute(x.shape(), [&](const te::Indices& at) {
    const te::Expr length =
        te::checked(te::cast(DType::I64, lengths({at[batch_axis]})), x.dim(time_axis) + 1);
    const te::Expr& time = at[time_axis];
    return x(with_axis(at, time_axis, select(time < length, length - 1 - time, time)));
  });
}

Tensor one_hot(const Tensor& indices, const Dim& depth, int axis) {
  require_number(indices);
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  return indices.builder().compute(shape, [&](te::Indices at) {
    const te::Expr position = at[axis];
    at.erase(at.begin() + axis);
    return equal(te::cast(DType::I64, indices(at)), position);
  });
}

}  // namespace sureshot::ops
