#pragma once

#include "graph/builder.h"

/// Operators that look elements up. A negative index counts from the end. An index out of range is refused if
/// it is a constant, and otherwise fails the run.
namespace sureshot::ops {

/// Of the indices for one axis, which are every `step`th from `first` on. Constants are checked here. Others
/// are checked by `position_of`, which gives position 0 in place of a bad one.
void check_indices(const Tensor& x, const Tensor& indices, int axis, size_t first = 0, size_t step = 1);

/// The position in an axis that an index from the data stands for.
te::Expr position_of(const te::Expr& given, const Dim& extent);

/// `x[b..., i..., indices[b..., j...], k...]`: the axes of `indices` take the place of `axis`, but for the
/// first `batch`, which both share.
Tensor gather(const Tensor& x, const Tensor& indices, int axis, int batch = 0);

/// `x[i..., indices[i..., j, k...], k...]`: the result has the shape of `indices`.
Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis);

/// `x[b..., indices[b..., j..., :], k...]`: the last axis of `indices` holds an index for each of several
/// axes.
Tensor gather_slices(const Tensor& x, const Tensor& indices, int batch);
/// How many those are. Refuses more than `x` has after its batch axes.
int depth_of_tuples(const Tensor& indices, const Tensor& x, int batch);

/// Reverses the first `lengths[b]` steps of each sequence.
Tensor reverse_sequences(const Tensor& x, const Tensor& lengths, int time_axis, int batch_axis);

/// Bools with a new axis, true where the position along it is the index. One out of range, or negative, gives
/// none.
Tensor one_hot(const Tensor& indices, const Dim& depth, int axis);

}  // namespace sureshot::ops
