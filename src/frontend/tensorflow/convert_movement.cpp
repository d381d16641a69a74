// Operators that move elements about, and compute nothing.

#include <algorithm>
#include <array>
#include <bit>

#include "frontend/tensorflow/converters.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/pad.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/arithmetic.h"

namespace sureshot::tensorflow {
namespace {

Results identity(Call& node) {
  node.ignore({"message", "shape"});
  return node.typed_inputs(0);
}

Results reshape(Call& node) { return ops::reshape_inferring(node.input(0), node.known_sizes(1)); }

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
Results tile(Call& node) { return ops::tile(node.input(0), node.known_shape(1)); }
Results broadcast_to(Call& node) { return ops::broadcast_to(node.input(0), node.known_shape(1)); }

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
  Integers sizes = node.known_integers(1);
  Dim rest = x.dim(axis) - 1;
  for (const int64_t size : sizes) rest = rest - size;
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) *open = rest.value();
  return ops::split(x, axis, frontend::as_shape(sizes));
}

Results slice(Call& node) {
  const Tensor x = node.input(0);
  const Shape starts = node.known_shape(1);
  const Shape sizes = node.known_sizes(2);
  if (starts.size() != x.rank() || sizes.size() != x.rank())
    refuse("it needs a start and a size for each axis of {}", to_string(x.shape()));
  std::vector<ops::Slice> slices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim room = x.dim(axis) - starts[axis];
    const Dim size = sizes[axis] == -1 ? room : sizes[axis];
    if (!never_exceeds(0, size) || !never_exceeds(size, room))
      refuse("the slice does not lie within axis {} of {}", axis, to_string(x.shape()));
    slices.push_back({axis, starts[axis], size});
  }
  return ops::slice(x, slices);
}

/// NumPy's indexing. Each entry is a range, unless a mask makes it one position, a new axis, or "...".
Results strided_slice(Call& node) {
  const Tensor x = node.input(0);
  const Shape starts = node.known_sizes(1);
  const Shape ends = node.known_sizes(2);
  const Integers steps = node.known_integers(3);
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

  std::vector<ops::Slice> slices;
  Shape shape;
  int axis = 0;
  for (int i = 0; i < count; ++i) {
    const auto has = [i](uint64_t bits) { return (bits >> i & 1) != 0; };
    if (has(dots)) {
      for (int j = 0; j < unnamed; ++j) shape.push_back(x.dim(axis++));
    } else if (has(added)) {
      shape.emplace_back(1);
    } else if (const Dim extent = x.dim(axis); has(single)) {
      const Dim index = starts[i].most() < 0 ? starts[i] + extent : starts[i];
      if (!never_exceeds(0, index) || !never_exceeds(index, extent - 1))
        refuse("the index {} is out of range for axis {} of {}", to_string(starts[i]), axis,
               to_string(x.shape()));
      slices.push_back({axis++, index, 1});
    } else {
      const int64_t first = steps[i] > 0 ? INT64_MIN : INT64_MAX;
      const Dim start = has(from_start) ? first : starts[i];
      const bool is_before_all = steps[i] < 0 && start.most() < 0 && (start + extent).value() < 0;
      slices.push_back(ops::clamped_slice(axis++, is_before_all ? 0 : extent, start,
                                          has(to_end) ? ~first : ends[i], steps[i]));
      shape.push_back(slices.back().count);
    }
  }
  while (axis < x.rank()) shape.push_back(x.dim(axis++));
  return ops::reshape(ops::slice(x, slices), shape);
}

/// Input `i` has two numbers for each axis from `first` on.
std::vector<ops::Margins> read_margins(Call& node, size_t i, int first, size_t count, int sign = 1) {
  ops::require_shape(node.input(i), {static_cast<int64_t>(count), 2});
  ops::require_rank_at_least(node.input(0), first + static_cast<int>(count));
  const Shape pads = node.known_shape(i);
  std::vector<ops::Margins> margins(node.input(0).rank());
  for (size_t j = 0; j < count; ++j) margins[first + j] = {sign * pads[2 * j], sign * pads[2 * j + 1]};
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
    x = ops::reshape(
        ops::transpose(ops::split_axis(x, 1 + i, extent.value()), ops::moving_axis(x.rank() + 1, 2 + i, 0)),
        shape);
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
  const auto diagonal = [&](int64_t offset) { return ops::scalar(node.builder(), {DType::I64, offset}); };
  if (const int64_t below = node.known_integer(1); below >= 0)
    x = ops::keep_triangle(x, ops::Triangle::Upper, diagonal(-below));
  if (const int64_t above = node.known_integer(2); above >= 0)
    x = ops::keep_triangle(x, ops::Triangle::Lower, diagonal(above));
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
