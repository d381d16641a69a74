#pragma once

#include "ops/axes.h"

/// Operators that only rearrange elements. Each is a single load with computed indices, so a pass can make it
/// a view, or fold it into its readers. One that would change nothing returns its operand.
namespace sureshot::ops {

Tensor reshape(const Tensor& x, const Shape& shape);
/// One of the sizes may be -1, for whatever is left.
Tensor reshape_inferring(const Tensor& x, Shape shape);
/// Removes axes of extent 1.
Tensor squeeze(const Tensor& x, const Axes& axes);
/// Without the axes that cannot be longer than 1. A run in which the rank would be another fails.
Tensor squeeze_all(const Tensor& x);
/// Inserts axes of extent 1. `axes` are those of the result.
Tensor unsqueeze(const Tensor& x, const Axes& axes);

/// Axis i of the result is axis `permutation[i]` of `x`.
Tensor transpose(const Tensor& x, const Axes& permutation);
/// What a tensor is a transposition of. Any other is that of itself.
struct Transposed {
  Tensor source;
  Axes permutation;
};
Transposed as_transposed(const Tensor& x);

Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Repeats the whole tensor along each axis.
Tensor tile(const Tensor& x, const Shape& repeats);

/// The `count` positions `start`, `start + step` and so on along one axis. They all exist.
struct Slice {
  int axis = 0;
  Dim start;
  Dim count;
  int64_t step = 1;
};

/// The position that an index stands for: a negative one counts from the end.
Dim from_either_end(const Dim& index, const Dim& extent);

/// As in Python: a negative bound counts from the end, and any may lie far outside the axis.
Slice clamped_slice(int axis, const Dim& extent, const Dim& start, const Dim& end, int64_t step);

Tensor slice(const Tensor& x, const std::vector<Slice>& slices);
std::vector<Tensor> split(const Tensor& x, int axis, const Shape& sizes);
std::vector<Tensor> split_evenly(const Tensor& x, int axis, int64_t parts);
/// One position of an axis, without that axis.
Tensor take(const Tensor& x, int axis, int64_t position);
Tensor reverse(const Tensor& x, const Axes& axes);
/// Repeats each element along an axis. The result is cut to `extent`.
Tensor repeat(const Tensor& x, int axis, int64_t times, const Dim& extent);
/// `x` with an axis as two, of which the outer has the extent `parts`.
Tensor split_axis(const Tensor& x, int axis, int64_t parts);

/// Which part of a channel's number tells its place in the block.
enum class BlockOrder : uint8_t { Outermost, Innermost };

/// [N, C * block * block, H, W] becomes [N, C, H * block, W * block], and the reverse.
Tensor depth_to_space(const Tensor& x, int64_t block, BlockOrder order);
Tensor space_to_depth(const Tensor& x, int64_t block, BlockOrder order = BlockOrder::Outermost);

}  // namespace sureshot::ops
