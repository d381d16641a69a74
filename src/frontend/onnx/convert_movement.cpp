// Operators that move elements about, and compute nothing.

#include <algorithm>
#include <array>

#include "frontend/onnx/converters.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/view.h"
#include "support/arithmetic.h"

namespace sureshot::onnx {
namespace {

Integers required_integers(Call& node, std::string_view name, int64_t input_since, size_t i) {
  return node.opset() < input_since ? node.required<Integers>(name) : node.known_integers(i);
}

Results identity(Call& node) { return node.input(0); }

Results reshape(Call& node) {
  const Tensor x = node.input(0);
  const Integers given = node.known_integers(1);
  const bool zero_copies = !node.flag("allowzero");
  const auto refuse_shape = [&] {
    refuse("cannot reshape {} to {}", to_string(x.shape()), to_string(Shape(given.begin(), given.end())));
  };

  Shape shape;
  std::optional<int> inferred;
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    const bool copies = given[axis] == 0 && zero_copies;
    if (given[axis] < -1 || (given[axis] == -1 && inferred) || (copies && axis >= x.rank())) refuse_shape();
    if (given[axis] == -1) inferred = axis;
    shape.push_back(copies ? x.dim(axis) : Dim(std::abs(given[axis])));
  }
  if (!inferred) return ops::reshape(x, shape);
  const std::optional<Dim> rest = exact_div(element_count(x.shape()), element_count(shape));
  if (!rest) refuse_shape();
  return ops::reshape(x, ops::with_axis(shape, *inferred, rest.value()));
}

Results flatten(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x, 1);
  const Shape shape = x.shape();
  return ops::reshape(
      x, {element_count(std::span(shape).first(axis)), element_count(std::span(shape).subspan(axis))});
}

Results squeeze(Call& node) {
  const Tensor x = node.input(0);
  const std::optional<Integers> axes = node.moved_integers("axes", 13, 1);
  // With an empty list, ONNX's reference removes no axis and ONNX Runtime removes all that it can.
  Shape squeezed = x.shape();
  std::erase(squeezed, Dim(1));
  if (axes && axes->empty() && squeezed != x.shape()) refuse("an empty list of axes is ambiguous");
  return axes ? ops::squeeze(x, ops::resolve_axes(*axes, x.rank())) : ops::reshape(x, squeezed);
}

Results unsqueeze(Call& node) {
  const Tensor x = node.input(0);
  const Integers axes = required_integers(node, "axes", 13, 1);
  return ops::unsqueeze(x, ops::resolve_axes(axes, x.rank() + static_cast<int>(axes.size())));
}

Results transpose(Call& node) {
  const Tensor x = node.input(0);
  if (const auto given = node.find<Integers>("perm"))
    return ops::transpose(x, ops::resolve_axes(*given, x.rank()));
  const ops::Axes axes = ops::axes_between(0, x.rank());
  return ops::transpose(x, {axes.rbegin(), axes.rend()});
}

Results expand(Call& node) {
  const Tensor x = node.input(0);
  return ops::broadcast_to(x, ops::broadcast_shapes(x.shape(), node.known_shape(1)));
}

Results tile(Call& node) { return ops::tile(node.input(0), node.known_shape(1)); }

/// Bounds may be negative, or far outside the axis, and steps may be as large as an int64.
ops::Slice clamp_slice(int axis, int64_t extent, int64_t start, int64_t end, int64_t step) {
  if (step == 0) refuse("a step cannot be zero");
  if (extent == 0) return {.axis = axis};
  const auto clamped = [&](int64_t index, int64_t least, int64_t most) {
    return std::clamp(index < 0 ? index + extent : index, least, most);
  };
  start = step > 0 ? clamped(start, 0, extent) : clamped(start, 0, extent - 1);
  end = step > 0 ? clamped(end, 0, extent) : clamped(end, -1, extent - 1);
  step = std::clamp(step, -extent, extent);
  return {axis, start, std::max<int64_t>(ceil_div(end - start, step), 0), step};
}

Results slice(Call& node) {
  const Tensor x = node.input(0);
  const Integers starts = required_integers(node, "starts", 10, 1);
  const Integers ends = required_integers(node, "ends", 10, 2);
  const size_t count = starts.size();
  const ops::Axes leading = ops::axes_between(0, static_cast<int>(count));
  const Integers given_axes =
      node.moved_integers("axes", 10, 3).value_or(Integers(leading.begin(), leading.end()));
  const Integers steps = node.optional_input(4) ? node.known_integers(4) : Integers(count, 1);
  if (ends.size() != count || given_axes.size() != count || steps.size() != count) {
    refuse("there are {} starts, {} ends, {} axes and {} steps", count, ends.size(), given_axes.size(),
           steps.size());
  }

  const ops::Axes axes = ops::resolve_axes(given_axes, x.rank());
  std::vector<ops::Slice> slices;
  slices.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    slices.push_back(clamp_slice(axes[i], x.dim(axes[i]).value(), starts[i], ends[i], steps[i]));
  }
  return ops::slice(x, slices);
}

Results split(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x, 0);
  const auto parts = static_cast<int64_t>(node.output_count());
  Integers sizes = node.moved_integers("split", 13, 1).value_or(Integers());
  if (sizes.empty()) {  // equal parts; from opset 18 the last may be smaller
    const int64_t extent = x.dim(axis).value();
    sizes.assign(parts, ceil_div(extent, parts));
    if (node.opset() >= 18) sizes.back() = extent - (parts - 1) * sizes.front();
  }
  if (std::ssize(sizes) != parts || node.integer("num_outputs", parts) != parts) {
    refuse("the number of parts is not that of its outputs, {}", parts);
  }
  return ops::split(x, axis, as_shape(sizes));
}

Results concat(Call& node) {
  return ops::concat(node.inputs(), ops::resolve_axis(node.required<int64_t>("axis"), node.input(0).rank()));
}

template <auto kFunction>
Results gather(Call& node) {
  const Tensor x = node.input(0);
  return kFunction(x, node.input(1), node.axis(x, 0));
}

Results pad(Call& node) {
  const Tensor x = node.input(0);
  const Integers pads = required_integers(node, "pads", 11, 1);
  const ops::Axes axes = node.optional_input(3) ? ops::resolve_axes(node.known_integers(3), x.rank())
                                                : ops::axes_between(0, x.rank());
  if (pads.size() != 2 * axes.size())
    refuse("{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), pads.size());
  std::vector<ops::Margins> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads[i], pads[i + axes.size()]};

  const double fill = node.opset() < 11 ? node.real("value", 0) : 0;
  const std::optional<Tensor> value = node.optional_input(2);
  const auto border = node.choice<std::optional<ops::Border>>("mode", {{"constant", std::nullopt},
                                                                       {"edge", ops::Border::Edge},
                                                                       {"reflect", ops::Border::Reflect},
                                                                       {"wrap", ops::Border::Wrap}});
  return border ? ops::pad(x, margins, *border)
                : ops::pad(x, margins, value ? *value : ops::scalar_like(x, fill));
}

Results trilu(Call& node) {
  const std::optional<Tensor> diagonal = node.optional_input(1);
  return ops::keep_triangle(node.input(0),
                            node.flag("upper", true) ? ops::Triangle::Upper : ops::Triangle::Lower,
                            diagonal ? *diagonal : ops::scalar(node.builder(), {DType::I64}));
}

Results depth_to_space(Call& node) {
  const auto order = node.choice<ops::BlockOrder>(
      "mode", {{"DCR", ops::BlockOrder::Outermost}, {"CRD", ops::BlockOrder::Innermost}});
  return ops::depth_to_space(node.input(0), node.required<int64_t>("blocksize"), order);
}

Results space_to_depth(Call& node) {
  return ops::space_to_depth(node.input(0), node.required<int64_t>("blocksize"));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"Concat", concat},
    {"DepthToSpace", depth_to_space},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Gather", gather<ops::gather>},
    {"GatherElements", gather<ops::gather_elements>},
    {"Identity", identity},
    {"Pad", pad},
    {"Reshape", reshape},
    {"Slice", slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Trilu", trilu},
    {"Unsqueeze", unsqueeze},
});

}  // namespace

std::span<const Converter> movement_converters() { return kConverters; }

}  // namespace sureshot::onnx
