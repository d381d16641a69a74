// Operators that move elements about, and compute nothing.

#include <algorithm>
#include <array>
#include <bit>

#include "frontend/tensorflow/converters.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/pad.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"
#include "ops/view_by_values.h"
#include "support/arithmetic.h"

namespace sureshot::tensorflow {
namespace {

using te::Expr;

Results identity(Call& node) {
  node.ignore({"message", "shape"});
  return node.typed_inputs(0);
}

Results reshape(Call& node) {
  return ops::reshape_to(node.input(0), node.input_integers(1), ops::Zero::Itself);
}

Results squeeze(Call& node) {
  const Tensor x = node.input(0);
  const Integers axes = node.find<Integers>("squeeze_dims").value_or(Integers());
  return axes.empty() ? ops::squeeze_all(x) : ops::squeeze(x, ops::resolve_axes(axes, x.rank()));
}

Results expand_dims(Call& node) {
  return ops::unsqueeze(node.input(0), {node.axis(1, node.input(0).rank() + 1)});
}
ops::Axes listed_axes(Call& node) { return ops::resolve_axes(node.known_integers(1), node.input(0).rank()); }
Results transpose(Call& node) { return ops::transpose(node.input(0), listed_axes(node)); }
Results reverse(Call& node) { return ops::reverse(node.input(0), listed_axes(node)); }
Results tile(Call& node) { return ops::tile(node.input(0), node.input_shape(1)); }
Results broadcast_to(Call& node) { return ops::broadcast_to(node.input(0), node.input_shape(1)); }

Results concat(Call& node) {
  return ops::concat(node.inputs(1), node.axis(node.input_count() - 1, node.input(0).rank()));
}

Results pack(Call& node) {
  return ops::stack(node.inputs(), ops::resolve_axis(node.integer("axis", 0), node.input(0).rank() + 1));
}

Results unpack(Call& node) {
  const Tensor x = node.input(0);
  const int axis = ops::resolve_axis(node.integer("axis", 0), x.rank());
  std::vector<Tensor> parts = ops::split_evenly(x, axis, node.required<int64_t>("num"));
  for (Tensor& part : parts) part = ops::squeeze(part, {axis});
  return parts;
}

Results split(Call& node) {
  return ops::split_evenly(node.input(1), node.axis(0, node.input(1).rank()),
                           node.required<int64_t>("num_split"));
}

Results split_by_sizes(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(2, x.rank());
  node.ignore({"num_split"});
  const std::vector<Expr> given = node.input_integers(1);
  Expr rest = x.dim(axis) - 1;
  for (const Expr& size : given) rest = rest - ops::within_reach(size);
  Shape sizes;
  for (const Expr& size : given)
    sizes.push_back(node.builder().size_from(select(equal(size, -1), rest, size)));
  return ops::split(x, axis, sizes);
}

Results slice(Call& node) {
  const Tensor x = node.input(0);
  const std::vector<Expr> starts = node.input_integers(1);
  const std::vector<Expr> sizes = node.input_integers(2);
  if (starts.size() != x.rank() || sizes.size() != x.rank())
    refuse("it needs a start and a size for each axis of {}", to_string(x.shape()));
  Tensor y = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr room = Expr(x.dim(axis)) - ops::within_reach(starts[axis]);
    y = ops::slice_from(
        y, axis, starts[axis], select(equal(sizes[axis], -1), room, sizes[axis]),
        fmt::format("the slice does not lie within axis {} of {}", axis, to_string(x.shape())));
  }
  return y;
}

/// One position, which may count from the end, as an axis of extent 1.
Tensor slice_at(const Tensor& x, int axis, const Expr& given) {
  Builder& builder = x.builder();
  const Expr index = ops::within_reach(given);
  const std::optional<Dim> formula = builder.formula_for(index);
  const Expr position =
      formula ? ops::from_either_end(*formula, x.dim(axis)) : select(index < 0, index + x.dim(axis), index);
  return ops::slice_from(x, axis, position, 1,
                         fmt::format("the index {} is out of range for axis {} of {}",
                                     ops::describe(builder, given), axis, to_string(x.shape())));
}

/// A bound that is left out lies as far as the axis goes. Backwards from before the axis there is nothing,
/// where ONNX would give the first element.
Tensor slice_range(const Tensor& x, int axis, const std::optional<Expr>& start,
                   const std::optional<Expr>& end, const Expr& step) {
  const Expr first = start.value_or(select(step > 0, INT64_MIN, INT64_MAX));
  const Expr last = end.value_or(select(step > 0, INT64_MAX, INT64_MIN));
  const Expr is_before_all = step < 0 && first < -1 && first < 0 - x.dim(axis);
  return ops::slice_between(x, {{axis, first, select(is_before_all, 0, last), step}});
}

/// NumPy's indexing. Each entry is a range, unless a mask makes it one position, a new axis, or "...".
Results strided_slice(Call& node) {
  const Tensor x = node.input(0);
  const std::vector<Expr> starts = node.input_integers(1);
  const std::vector<Expr> ends = node.input_integers(2);
  const std::vector<Expr> steps = node.input_integers(3);
  const int count = static_cast<int>(starts.size());
  if (ends.size() != count || steps.size() != count || count > 32)
    refuse("it has {} starts, {} ends and {} steps", count, ends.size(), steps.size());
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(node.integer(name, 0)) & ((uint64_t{1} << count) - 1);
  };
  const uint64_t from_start = mask("begin_mask"), to_end = mask("end_mask"),
                 single = mask("shrink_axis_mask");
  const uint64_t dots = mask("ellipsis_mask"), added = mask("new_axis_mask") & ~dots;
  const int unnamed = x.rank() - count + std::popcount(dots | added);
  if (unnamed < 0 || std::popcount(dots) > 1) refuse("its indices do not fit {}", to_string(x.shape()));

  Tensor y = x;
  Shape shape;
  int axis = 0;
  for (int i = 0; i < count; ++i) {
    const auto has = [i](uint64_t bits) { return (bits >> i & 1) != 0; };
    if (has(dots)) {
      for (int j = 0; j < unnamed; ++j) shape.push_back(x.dim(axis++));
    } else if (has(added)) {
      shape.emplace_back(1);
    } else if (has(single)) {
      y = slice_at(y, axis++, starts[i]);
    } else {
      y = slice_range(y, axis, has(from_start) ? std::nullopt : std::optional(starts[i]),
                      has(to_end) ? std::nullopt : std::optional(ends[i]), steps[i]);
      shape.push_back(y.dim(axis++));
    }
  }
  while (axis < x.rank()) shape.push_back(x.dim(axis++));
  return ops::reshape(y, shape);
}

/// Input `i` has two numbers for each axis from `first` on.
std::vector<ops::Margins> read_margins(Call& node, size_t i, int first, size_t count, int sign = 1) {
  ops::require_shape(node.input(i), {static_cast<int64_t>(count), 2});
  ops::require_rank_at_least(node.input(0), first + static_cast<int>(count));
  const std::vector<Expr> pads = node.input_integers(i);
  Expr are_sizes = te::boolean(true);
  for (const Expr& pad : pads) are_sizes = are_sizes && pad >= 0;
  ops::require_that(node.builder(), are_sizes, "its paddings cannot be negative");
  std::vector<ops::Margins> margins(node.input(0).rank());
  for (size_t j = 0; j < count; ++j) margins[first + j] = {pads[2 * j] * sign, pads[2 * j + 1] * sign};
  return margins;
}

Results pad(Call& node) {
  const Tensor x = node.input(0);
  return ops::pad(x, read_margins(node, 1, 0, x.rank()),
                  node.optional_input(2).value_or(ops::scalar_like(x, 0)));
}

Results mirror_pad(Call& node) {
  const auto border = node.choice<ops::Border>(
      "mode", {{"REFLECT", ops::Border::Reflect}, {"SYMMETRIC", ops::Border::Mirror}});
  return ops::pad(node.input(0), read_margins(node, 1, 0, node.input(0).rank()), border);
}

// A batch of blocks is [block..., N, spatial..., rest...], and its space [N, (spatial, block)..., rest...].

Results space_to_batch(Call& node) {
  const Integers blocks = node.known_integers(1);
  const int count = static_cast<int>(blocks.size());
  Tensor x = ops::pad(node.input(0), read_margins(node, 2, 1, count), ops::scalar_like(node.input(0), 0));
  for (int i = count - 1; i >= 0; --i) {
    const Dim extent = ops::split_axis(x, 1 + i, blocks[i]).dim(2 + i);
    const Shape shape = ops::with_axis(ops::with_axis(x.shape(), 0, x.dim(0) * blocks[i]), 1 + i, extent);
    Shape apart = ops::with_axis(x.shape(), 1 + i, blocks[i]);
    apart.insert(apart.begin() + 1 + i, extent);
    x = ops::reshape(ops::transpose(ops::reshape(x, apart), ops::moving_axis(x.rank() + 1, 2 + i, 0)), shape);
  }
  return x;
}

Results batch_to_space(Call& node) {
  const Integers blocks = node.known_integers(1);
  const std::vector<ops::Margins> crops = read_margins(node, 2, 1, blocks.size(), -1);
  Tensor x = node.input(0);
  for (int i = 0; i < blocks.size(); ++i) {
    const Tensor apart = ops::split_axis(x, 0, blocks[i]);
    const Shape shape =
        ops::with_axis(ops::with_axis(x.shape(), 0, apart.dim(1)), 1 + i, x.dim(1 + i) * blocks[i]);
    x = ops::reshape(ops::transpose(apart, ops::moving_axis(apart.rank(), 0, 2 + i)), shape);
  }
  return ops::pad(x, crops, ops::scalar_like(x, 0));
}

Results matrix_band_part(Call& node) {
  Tensor x = node.input(0);
  for (const auto& [i, triangle] : {std::pair(1, ops::Triangle::Upper), std::pair(2, ops::Triangle::Lower)}) {
    const Expr count = node.input_integer(i);  // of the diagonals to keep; all if it is negative
    if (count.as_integer().value_or(0) < 0) continue;
    const Expr reach = select(count < 0, INT64_MAX, count);
    const Expr diagonal = triangle == ops::Triangle::Upper ? -reach : reach;
    x = ops::keep_triangle(x, triangle,
                           node.builder().compute({}, [&](const te::Indices&) { return diagonal; }));
  }
  return x;
}

constexpr auto kConverters = std::to_array<Converter>({
    {"BatchToSpaceND", batch_to_space},
    {"BroadcastTo", broadcast_to},
    {"CheckNumerics", identity},
    {"ConcatV2", concat},
    {"EnsureShape", identity},
    {"ExpandDims", expand_dims},
    {"Identity", identity},
    {"IdentityN", identity},
    {"MatrixBandPart", matrix_band_part},
    {"MirrorPad", mirror_pad},
    {"Pack", pack},
    {"Pad", pad},
    {"PadV2", pad},
    {"PreventGradient", identity},
    {"Reshape", reshape},
    {"ReverseV2", reverse},
    {"Slice", slice},
    {"Snapshot", identity},
    {"SpaceToBatchND", space_to_batch},
    {"Split", split},
    {"SplitV", split_by_sizes},
    {"Squeeze", squeeze},
    {"StopGradient", identity},
    {"StridedSlice", strided_slice},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unpack", unpack},
});

}  // namespace

std::span<const Converter> movement_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
