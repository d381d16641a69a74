#include "ops/gather.h"

#include "ops/axes.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

/// Refuses indices that are bound to fail. Returns their values if they are constants.
std::optional<std::vector<te::Scalar>> check_indices(const Tensor& x, const Tensor& indices, int axis) {
  if (indices.type() != DType::I32) require_type(indices, DType::I64);
  const int64_t extent = x.dim(axis).value();
  if (extent == 0 && element_count(indices.shape()) != 0) {
    refuse("no index is in range for axis {} of {}", axis, to_string(x.shape()));
  }
  auto known = x.builder().known_elements(indices);
  if (!known) return known;
  for (const te::Scalar& index : *known) {
    if (index.integer >= -extent && index.integer < extent) continue;
    refuse("the index {} is out of range for axis {} of {}", index.integer, axis, to_string(x.shape()));
  }
  return known;
}

te::Expr position_of(const te::Expr& given, const Dim& extent) {
  const te::Expr index = te::cast(DType::I64, given);
  return te::checked(select(index < 0, index + extent, index), extent);
}

}  // namespace

Tensor gather(const Tensor& x, const Tensor& indices, int axis) {
  // One constant index makes a plain slice, which needs neither a second load nor a check.
  std::optional<Dim> fixed;
  if (const auto known = check_indices(x, indices, axis); known && known->size() == 1) {
    const int64_t index = known->front().integer;
    fixed = index < 0 ? x.dim(axis) + index : index;
  }

  Shape shape = x.shape();
  const Shape inserted = indices.shape();
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return x.builder().compute(shape, [&](te::Indices at) {
    const auto first = at.begin() + axis;
    const auto last = first + indices.rank();
    const te::Expr position = fixed ? *fixed : position_of(indices(te::Indices(first, last)), x.dim(axis));
    at.insert(at.erase(first, last), position);
    return x(at);
  });
}

Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis) {
  require_rank(indices, x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis || indices.dim(other).value() <= x.dim(other).value()) continue;
    refuse("the indices {} are longer than the data {} along axis {}", to_string(indices.shape()),
           to_string(x.shape()), other);
  }
  check_indices(x, indices, axis);
  return x.builder().compute(indices.shape(), [&](const te::Indices& at) {
    return x(with_axis(at, axis, position_of(indices(at), x.dim(axis))));
  });
}

}  // namespace sureshot::ops
