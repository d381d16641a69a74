// Operators that move elements about, and compute nothing.

#include <algorithm>
#include <array>

#include "frontend/onnx/converters.h"
#include "ops/codes.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/pad.h"
#include "ops/view.h"
#include "ops/view_by_values.h"
#include "support/arithmetic.h"

namespace sureshot::onnx {
namespace {

using te::Expr;

Integers required_integers(Call& node, std::string_view name, int64_t input_since, size_t i) {
  return node.opset() < input_since ? node.required<Integers>(name) : node.known_integers(i);
}

std::vector<Expr> required_sizes(Call& node, std::string_view name, int64_t input_since, size_t i) {
  if (node.opset() >= input_since) return node.input_integers(i);
  const auto values = node.required<Integers>(name);
  return {values.begin(), values.end()};
}

Results identity(Call& node) { return node.input(0); }

Results reshape(Call& node) {
  return ops::reshape_to(node.input(0), required_sizes(node, "shape", 5, 1),
                         node.flag("allowzero") ? ops::Zero::Itself : ops::Zero::OldSize);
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
  // With an empty list, ONNX's reference removes no axis, but ONNX Runtime removes all that it can.
  const Integers axes = node.moved_integers("axes", 13, 1).value_or(Integers());
  return axes.empty() ? ops::squeeze_all(x) : ops::squeeze(x, ops::resolve_axes(axes, x.rank()));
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

Results expand(Call& node) { return ops::expand_to(node.input(0), node.input_integers(1)); }
Results tile(Call& node) { return ops::tile(node.input(0), node.input_shape(1)); }

Results slice(Call& node) {
  const Tensor x = node.input(0);
  const std::vector<Expr> starts = required_sizes(node, "starts", 10, 1);
  const std::vector<Expr> ends = required_sizes(node, "ends", 10, 2);
  const size_t count = starts.size();
  const ops::Axes leading = ops::axes_between(0, static_cast<int>(count));
  const Integers given_axes =
      node.moved_integers("axes", 10, 3).value_or(Integers(leading.begin(), leading.end()));
  const std::vector<Expr> steps =
      node.optional_input(4) ? node.input_integers(4) : std::vector<Expr>(count, 1);
  if (ends.size() != count || given_axes.size() != count || steps.size() != count) {
    refuse("there are {} starts, {} ends, {} axes and {} steps", count, ends.size(), given_axes.size(),
           steps.size());
  }

  const ops::Axes axes = ops::resolve_axes(given_axes, x.rank());
  std::vector<ops::Bounds> bounds;
  bounds.reserve(count);
  for (size_t i = 0; i < count; ++i) bounds.push_back({axes[i], starts[i], ends[i], steps[i]});
  return ops::slice_between(x, bounds);
}

Results split(Call& node) {
  const Tensor x = node.input(0);
  const int axis = node.axis(x, 0);
  const auto parts = static_cast<int64_t>(node.output_count());
  Shape sizes = node.opset() >= 13 && node.optional_input(1)
                    ? node.input_sizes(1)
                    : frontend::as_shape(node.moved_integers("split", 13, 1).value_or(Integers()));
  if (sizes.empty()) {  // equal parts; from opset 18 the last may be smaller
    const Dim extent = x.dim(axis);
    sizes.assign(parts, ceil_div(extent, parts));
    if (node.opset() >= 18) sizes.back() = extent - (parts - 1) * sizes.front();
  }
  if (std::ssize(sizes) != parts || node.integer("num_outputs", parts) != parts) {
    refuse("the number of parts is not that of its outputs, {}", parts);
  }
  return ops::split(x, axis, sizes);
}

Results concat(Call& node) {
  const int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.required<int64_t>("axis");
  return ops::concat(node.inputs(), ops::resolve_axis(axis, node.input(0).rank()));
}

Results pad(Call& node) {
  const Tensor x = node.input(0);
  const std::vector<Expr> pads = required_sizes(node, "pads", 11, 1);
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

template <auto kFunction>
Results move_blocks(Call& node) {
  const auto order = node.choice<ops::BlockOrder>(
      "mode", {{"DCR", ops::BlockOrder::Outermost}, {"CRD", ops::BlockOrder::Innermost}});
  return kFunction(node.input(0), node.required<int64_t>("blocksize"), order);
}

Results center_crop_pad(Call& node) {
  const Tensor x = node.input(0);
  const ops::Axes axes = node.axes(x);
  const Shape sizes = node.input_shape(1);
  if (sizes.size() != axes.size()) refuse("{} axes need as many sizes, not {}", axes.size(), sizes.size());
  std::vector<ops::Margins> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim change = sizes[i] - x.dim(axes[i]);
    const Dim before = floor_div(greater(change, 0), 2) - floor_div(greater(0 - change, 0), 2);
    margins[axes[i]] = {before, change - before};
  }
  return ops::pad(x, margins, ops::scalar_like(x, 0));
}

ops::Codes codes_of(Call& node) {
  const std::optional<int64_t> bits = node.find<int64_t>("bits");
  if (!bits) return {node.required<int64_t>("radix"), node.required<int64_t>("group_size")};
  if (node.find<int64_t>("radix") || node.find<int64_t>("group_size"))
    refuse("bits excludes radix and group_size");
  if (*bits < 1 || *bits > 8) refuse("bits must be from 1 to 8, but is {}", *bits);
  return {int64_t{1} << *bits, 1};
}

Results pack(Call& node) {
  const Tensor x = node.input(0);
  return ops::pack_codes(x, node.axis(x, -1), codes_of(node), node.type("output_type", DType::U8));
}

Results unpack(Call& node) {
  const Tensor x = node.input(0);
  return ops::unpack_codes(x, node.axis(x, -1), codes_of(node), node.input_size(1));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"CenterCropPad", center_crop_pad},
    {"Concat", concat},
    {"DepthToSpace", move_blocks<ops::depth_to_space>},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Identity", identity},
    {"OptionalGetElement", identity},
    {"Pack", pack},
    {"Pad", pad},
    {"Reshape", reshape},
    {"Slice", slice},
    {"SpaceToDepth", move_blocks<ops::space_to_depth>},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Trilu", trilu},
    {"Unpack", unpack},
    {"Unsqueeze", unsqueeze},
});

}  // namespace

std::span<const Converter> movement_converters() { return kConverters; }

}  // namespace sureshot::onnx
