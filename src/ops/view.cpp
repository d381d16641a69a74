#include "ops/view.h"

#include <algorithm>

#include "ops/map.h"
#include "ops/require.h"
#include "support/arithmetic.h"
#include "support/misfit.h"

namespace sureshot::ops {
namespace {

Dim count_blocks(const Tensor& x, int axis, const Dim& block) {
  const std::string reason =
      fmt::format("axis {} of {} is not a multiple of {}", axis, to_string(x.shape()), to_string(block));
  if (block.value() < 1) refuse("{}", reason);
  const Dim count = floor_div(x.dim(axis), block.value());
  x.builder().require_equal(x.dim(axis), count * block, reason);
  return count;
}

/// Rounded down, if there is a remainder.
Dim quotient_of(Builder& builder, const Dim& total, const Dim& divisor) {
  if (const std::optional<Dim> exact = exact_div(total, divisor)) return *exact;
  return builder.size_from(te::floor_div(total, divisor), total);
}

/// Where an element of a reshaped tensor was. Each run of axes that holds as much in both shapes is numbered
/// apart, so that no index is multiplied and divided by a symbol for nothing.
te::Indices regroup(std::span<const te::Expr> at, std::span<const Dim> shape, std::span<const Dim> from) {
  for (size_t i = 1; i < shape.size() && !is_fixed(shape); ++i) {
    for (size_t j = 1; j < from.size(); ++j) {
      if (element_count(shape.first(i)) != element_count(from.first(j))) continue;
      te::Indices all = te::unflatten(te::flat_index(at.first(i), shape.first(i)), from.first(j));
      std::ranges::copy(regroup(at.subspan(i), shape.subspan(i), from.subspan(j)), std::back_inserter(all));
      return all;
    }
  }
  return te::unflatten(te::flat_index(at, shape), from);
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
    x.builder().require_equal(
        element_count(from), element_count(shape),
        fmt::format("cannot reshape {} to {}: they differ in size", to_string(from), to_string(shape)));
  }
  return x.builder().compute(shape, [&](const te::Indices& at) { return x(regroup(at, shape, from)); });
}

Tensor reshape_inferring(const Tensor& x, Shape shape) {
  const std::string reason = fmt::format("cannot reshape {} to {}", to_string(x.shape()), to_string(shape));
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  for (const Dim& size : shape) x.builder().require_at_most(0, size, reason);
  if (open == shape.end()) return reshape(x, shape);

  const Dim total = element_count(x.shape());
  const Dim others = element_count(shape);
  if (others == 0) throw Misfit(reason);
  *open = quotient_of(x.builder(), total, others);
  x.builder().require_equal(total, *open * others, reason);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  Shape shape;
  std::vector<Slice> firsts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) {
      shape.push_back(x.dim(axis));
    } else if (x.dim(axis) != 1) {
      x.builder().require_equal(
          x.dim(axis), 1,
          fmt::format("cannot remove axis {} of {}: its extent is not 1", axis, to_string(x.shape())));
      firsts.push_back({axis, 0, 1});
    }
  }
  return reshape(slice(x, firsts), shape);
}

Tensor squeeze_all(const Tensor& x) {
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim size = x.dim(axis);
    if (size != 0 && never_exceeds(size, 1)) {
      axes.push_back(axis);
    } else {
      x.builder().require_at_most(
          1, greater(size - 1, 1 - size),
          fmt::format("{} is 1, which would change the rank of its result; export it with the axes named",
                      to_string(size)));
    }
  }
  return squeeze(x, axes);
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
  const Transposed earlier = as_transposed(x);
  const auto undoes = [&](int axis) { return earlier.permutation[permutation[axis]] == axis; };
  if (std::ranges::all_of(permutation, undoes)) return earlier.source;
  Shape shape;
  for (const int axis : permutation) shape.push_back(x.dim(axis));
  return x.builder().compute(shape, [&](const te::Indices& at) {
    te::Indices from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[permutation[axis]] = at[axis];
    return x(from);
  });
}

Transposed as_transposed(const Tensor& x) {
  Transposed itself{x, axes_between(0, x.rank())};
  const Node* node = x.builder().graph()[x.id()].node();
  if (node == nullptr || node->inputs.size() != 1) return itself;
  const te::Stage& stage = node->program.stages.back();
  const Tensor source(x.builder(), node->inputs.front());
  if (stage.reducer != te::Reducer::None || stage.body.op() != te::Op::Load || source.rank() != x.rank())
    return itself;

  // An axis of extent 1 has the index 0, so those are taken to keep their order.
  const std::span<const te::Expr> indices = stage.body.args();
  Axes permutation;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto is_its_source = [&](int from) {
      return !contains(permutation, from) && source.dim(from) == x.dim(axis) &&
             indices[from] == (x.dim(axis) == 1 ? te::Expr(0) : te::var(axis));
    };
    const auto from = std::ranges::find_if(itself.permutation, is_its_source);
    if (from == itself.permutation.end()) return itself;
    permutation.push_back(*from);
  }
  return {source, permutation};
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
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (repeats[axis] != 1) at[axis] = te::mod(at[axis], x.dim(axis));
    }
    return x(at);
  });
}

Dim from_either_end(const Dim& index, const Dim& extent) {
  if (never_exceeds(0, index)) return index;
  return index + (index.most() < 0 ? extent : lesser(greater(0 - index, 0), 1) * extent);
}

/// A bound is clamped only on the side where the count would not become 0 anyway. So `x[1:]` and `x[:-1]` get
/// the same formula for their length.
Slice clamped_slice(int axis, const Dim& extent, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) refuse("a step cannot be zero");
  if (extent == 0) return {.axis = axis};
  const int64_t far = extent.most() + 1;
  const auto position = [&](const Dim& index) {
    return from_either_end(index.is_constant() ? std::clamp(index.value(), -far, far) : index, extent);
  };
  const Dim first = step > 0 ? greater(position(start), 0) : lesser(greater(position(start), 0), extent - 1);
  const Dim length = step > 0 ? lesser(position(end), extent) - first : first - greater(position(end), -1);
  step = std::clamp(step, 1 - far, far - 1);
  const Dim count = greater(ceil_div(length, std::abs(step)), 0);
  const bool is_single = step > 0 && !start.is_constant() && end == start + 1;
  return {axis, first, is_single ? lesser(count, 1) : count, step};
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
    if (!never_exceeds(0, size))
      x.builder().require_at_most(0, size, fmt::format("the sizes {} cannot be negative", to_string(sizes)));
    slices.push_back({.axis = axis, .start = total, .count = size});
    total = total + size;
  }
  if (total != x.dim(axis)) {
    x.builder().require_equal(total, x.dim(axis),
                              fmt::format("the parts {} do not add up to axis {} of {}", to_string(sizes),
                                          axis, to_string(x.shape())));
  }
  std::vector<Tensor> parts;
  parts.reserve(slices.size());
  for (const Slice& part : slices) parts.push_back(slice(x, {part}));
  return parts;
}

std::vector<Tensor> split_evenly(const Tensor& x, int axis, int64_t parts) {
  constexpr int64_t kMostParts = 1 << 20;
  if (parts > kMostParts) refuse("cannot split a tensor into {} parts", parts);
  const Dim size = count_blocks(x, axis, parts);
  return split(x, axis, Shape(parts, size));
}

Tensor take(const Tensor& x, int axis, int64_t position) {
  x.builder().require_at_most(
      position + 1, x.dim(axis),
      fmt::format("the index {} is out of range for axis {} of {}", position, axis, to_string(x.shape())));
  return squeeze(slice(x, {{axis, position, 1}}), {axis});
}

Tensor reverse(const Tensor& x, const Axes& axes) {
  std::vector<Slice> slices;
  for (const int axis : axes) slices.push_back({axis, x.dim(axis) - 1, x.dim(axis), -1});
  return slice(x, slices);
}

Tensor repeat(const Tensor& x, int axis, int64_t times, const Dim& extent) {
  const std::string reason = fmt::format("axis {} of {}, repeated {} times, does not make {}", axis,
                                         to_string(x.shape()), times, to_string(extent));
  if (times < 1) refuse("{}", reason);
  x.builder().require_equal(ceil_div(extent, times), x.dim(axis), reason);
  if (times == 1) return x;
  return x.builder().compute(with_axis(x.shape(), axis, extent), [&](const te::Indices& at) {
    return x(with_axis(at, axis, te::floor_div(at[axis], times)));
  });
}

Tensor split_axis(const Tensor& x, int axis, int64_t parts) {
  Shape shape = with_axis(x.shape(), axis, count_blocks(x, axis, parts));
  shape.insert(shape.begin() + axis, parts);
  return reshape(x, shape);
}

Tensor depth_to_space(const Tensor& x, int64_t block, BlockOrder order) {
  require_image_and_block(x, block);
  const Dim n = x.dim(0), c = count_blocks(x, 1, Dim(block) * block), h = x.dim(2), w = x.dim(3);
  const Tensor blocks = order == BlockOrder::Outermost
                            ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                            : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * block, w * block});
}

Tensor space_to_depth(const Tensor& x, int64_t block, BlockOrder order) {
  require_image_and_block(x, block);
  const Dim n = x.dim(0), c = x.dim(1), h = count_blocks(x, 2, block), w = count_blocks(x, 3, block);
  const Axes moved = order == BlockOrder::Outermost ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  const Tensor blocks = transpose(reshape(x, {n, c, h, block, w, block}), moved);
  return reshape(blocks, {n, c * block * block, h, w});
}

}  // namespace sureshot::ops
