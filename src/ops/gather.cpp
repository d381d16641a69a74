#include "ops/gather.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"
#include "support/misfit.h"

namespace sureshot::ops {
namespace {

void require_in_range(const Dim& index, const Tensor& x, int axis) {
  const std::string reason = fmt::format("the index {} is out of range for axis {} of {}", to_string(index),
                                         axis, to_string(x.shape()));
  const Dim extent = x.dim(axis);
  if (index.is_constant() && (index.value() < -extent.most() || index.value() >= extent.most()))
    throw Misfit(reason);
  if (index.most() >= 0) x.builder().require_at_most(index + 1, extent, reason);
  if (!never_exceeds(0, index)) x.builder().require_at_most(0 - index, extent, reason);
}

void require_same_batch(const Tensor& x, const Tensor& indices, int batch, int most) {
  if (batch == 0 && most >= 0) return;
  const std::string reason = fmt::format("the data {} and the indices {} do not share {} batch axes",
                                         to_string(x.shape()), to_string(indices.shape()), batch);
  if (batch < 0 || batch > std::min(most, indices.rank())) throw Misfit(reason);
  for (int axis = 0; axis < batch; ++axis) x.builder().require_equal(x.dim(axis), indices.dim(axis), reason);
}

/// One index that is a formula makes a plain slice, which needs neither a second load nor a check.
std::optional<Dim> only_position(const Tensor& x, const Tensor& indices, int axis) {
  if (element_count(indices.shape()) != 1) return std::nullopt;
  const std::optional<Shape> index = x.builder().known_sizes(indices);
  if (!index) return std::nullopt;
  require_in_range(index->front(), x, axis);
  return from_either_end(index->front(), x.dim(axis));
}

}  // namespace

void check_indices(const Tensor& x, const Tensor& indices, int axis, size_t first, size_t step) {
  require_indices(indices);
  require_something_to_read(
      x.builder(), x.dim(axis), indices.shape(),
      fmt::format("an index is out of range: axis {} of {} is empty", axis, to_string(x.shape())));
  const std::optional<std::vector<te::Scalar>> known = x.builder().known_elements(indices);
  if (!known || known->empty()) return;
  Interval all{INT64_MAX, INT64_MIN};
  for (size_t i = first; i < known->size(); i += step)
    all = {std::min(all.min, (*known)[i].integer), std::max(all.max, (*known)[i].integer)};
  require_in_range(all.max, x, axis);
  require_in_range(all.min, x, axis);
}

te::Expr position_of(const te::Expr& given, const Dim& extent) {
  const te::Expr index = te::cast(DType::I64, given);
  return te::checked(select(index < 0, index + extent, index), extent);
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch) {
  require_same_batch(x, indices, batch, axis);
  check_indices(x, indices, axis);
  const std::optional<Dim> fixed = only_position(x, indices, axis);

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
  if (depth > x.rank() - batch)
    refuse_shapes("the indices {} cannot point into {}", to_string(indices.shape()), to_string(x.shape()));
  for (int i = 0; i < depth; ++i) check_indices(x, indices, batch + i, i, depth);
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
