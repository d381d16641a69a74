#include "ops/view.h"

#include <algorithm>

#include "ops/map.h"
#include "ops/require.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

Dim count_blocks(const Tensor& x, int axis, const Dim& block) {
  const std::optional<Dim> count = exact_div(x.dim(axis), block);
  if (!count) refuse("axis {} of {} is not a multiple of {}", axis, to_string(x.shape()), to_string(block));
  return *count;
}

void require_image_and_block(const Tensor& x, int64_t block) {
  require_rank(x, 4);
  if (block < 1) refuse("the block size must be positive, but is {}", block);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Shape from = x.shape();
  if (from == shape) return x;
  if (element_count(from) != element_count(shape)) {
    refuse("cannot reshape {} to {}: they differ in size", to_string(from), to_string(shape));
  }
  return x.builder().compute(
      shape, [&](const te::Indices& at) { return x(te::unflatten(te::flat_index(at, shape), from)); });
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) {
      shape.push_back(x.dim(axis));
    } else if (x.dim(axis) != 1) {
      refuse("cannot remove axis {} of {}: its extent is not 1", axis, to_string(x.shape()));
    }
  }
  return reshape(x, shape);
}

Tensor unsqueeze(const Tensor& x, const Axes& axes) {
  Shape shape(x.rank() + axes.size(), 1);
  int next = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!contains(axes, axis)) shape[axis] = x.dim(next++);
  }
  return reshape(x, shape);
}

Tensor transpose(const Tensor& x, const Axes& permutation) {
  require_rank(x, static_cast<int>(permutation.size()));
  if (std::ranges::is_sorted(permutation)) return x;
  Shape shape;
  for (const int axis : permutation) shape.push_back(x.dim(axis));
  return x.builder().compute(shape, [&](const te::Indices& at) {
    te::Indices from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[permutation[axis]] = at[axis];
    return x(from);
  });
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require_broadcasts_to(x, shape);
  return x.builder().compute(shape, [&](const te::Indices& at) { return broadcast_load(x, at); });
}

Tensor tile(const Tensor& x, const Shape& repeats) {
  require_rank(x, static_cast<int>(repeats.size()));
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  if (x.shape() == shape) return x;
  return x.builder().compute(shape, [&](te::Indices at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = te::mod(at[axis], x.dim(axis));
    return x(at);
  });
}

Tensor slice(const Tensor& x, const std::vector<Slice>& slices) {
  Shape shape = x.shape();
  for (const Slice& part : slices) shape[part.axis] = part.count;
  if (x.shape() == shape && std::ranges::all_of(slices, [](const Slice& part) { return part.step == 1; })) {
    return x;
  }
  return x.builder().compute(shape, [&](te::Indices at) {
    for (const Slice& part : slices) at[part.axis] = at[part.axis] * part.step + part.start;
    return x(at);
  });
}

std::vector<Tensor> split(const Tensor& x, int axis, const Shape& sizes) {
  std::vector<Slice> slices;
  Dim total = 0;
  for (const Dim& size : sizes) {
    slices.push_back({.axis = axis, .start = total, .count = size});
    total = total + size;
  }
  if (total != x.dim(axis)) {
    refuse("the parts {} do not add up to axis {} of {}", to_string(sizes), axis, to_string(x.shape()));
  }
  std::vector<Tensor> parts;
  parts.reserve(slices.size());
  for (const Slice& part : slices) parts.push_back(slice(x, {part}));
  return parts;
}

Tensor depth_to_space(const Tensor& x, int64_t block, BlockOrder order) {
  require_image_and_block(x, block);
  const Dim n = x.dim(0), c = count_blocks(x, 1, Dim(block) * block), h = x.dim(2), w = x.dim(3);
  const Tensor blocks = order == BlockOrder::Outermost
                            ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                            : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * block, w * block});
}

Tensor space_to_depth(const Tensor& x, int64_t block) {
  require_image_and_block(x, block);
  const Dim n = x.dim(0), c = x.dim(1), h = count_blocks(x, 2, block), w = count_blocks(x, 3, block);
  const Tensor blocks = transpose(reshape(x, {n, c, h, block, w, block}), {0, 3, 5, 1, 2, 4});
  return reshape(blocks, {n, c * block * block, h, w});
}

}  // namespace sureshot::ops
