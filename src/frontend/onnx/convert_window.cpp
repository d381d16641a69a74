// Convolution and pooling.

#include <array>

#include "frontend/onnx/converters.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/require.h"

namespace sureshot::onnx {
namespace {

enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };

Integers list_of(Call& node, std::string_view name, size_t size, int64_t otherwise) {
  Integers values = node.find<Integers>(name).value_or(Integers());
  if (values.empty()) values.assign(size, otherwise);
  if (values.size() != size) refuse(R"("{}" must have {} values, but has {})", name, size, values.size());
  return values;
}

std::vector<ops::Window> read_windows(Call& node, const Integers& sizes, bool round_up) {
  const Tensor x = node.input(0);
  const size_t rank = sizes.size();
  ops::require_rank(x, static_cast<int>(rank) + 2);
  const Integers strides = list_of(node, "strides", rank, 1);
  const Integers dilations = list_of(node, "dilations", rank, 1);
  const Integers pads = list_of(node, "pads", 2 * rank, 0);
  const auto auto_pad = node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::NotSet},
                                                          {"", AutoPad::NotSet},
                                                          {"VALID", AutoPad::Valid},
                                                          {"SAME_UPPER", AutoPad::SameUpper},
                                                          {"SAME_LOWER", AutoPad::SameLower}});
  if (auto_pad != AutoPad::NotSet && pads != Integers(2 * rank, 0))
    refuse("auto_pad and pads are both given");
  // The specification and ONNX's own shape inference disagree on the result's shape.
  if (auto_pad == AutoPad::Valid && round_up) refuse(R"(ceil_mode is not supported with auto_pad = "VALID")");

  std::vector<ops::Window> windows;
  for (int axis = 0; axis < rank; ++axis) {
    ops::Window window{sizes[axis], strides[axis], dilations[axis], pads[axis], pads[axis + rank], round_up};
    if (auto_pad == AutoPad::SameUpper) window = pad_same(window, x.dim(axis + 2), ops::OddPad::After);
    if (auto_pad == AutoPad::SameLower) window = pad_same(window, x.dim(axis + 2), ops::OddPad::Before);
    windows.push_back(window);
  }
  return windows;
}

Results conv(Call& node) {
  const Tensor weights = node.input(1);
  ops::require_rank_at_least(weights, 3);
  const Shape shape = weights.shape();
  const Integers sizes = node.find<Integers>("kernel_shape").value_or(values_of(std::span(shape).subspan(2)));
  return ops::conv(node.input(0), weights, node.optional_input(2), read_windows(node, sizes, false),
                   node.integer("group", 1));
}

std::vector<ops::Window> pool_windows(Call& node) {
  return read_windows(node, node.required<Integers>("kernel_shape"), node.flag("ceil_mode"));
}

Results max_pool(Call& node) {
  node.ignore({"storage_order"});  // it concerns the indices, an output that is refused
  return ops::max_pool(node.input(0), pool_windows(node));
}

Results average_pool(Call& node) {
  return ops::average_pool(node.input(0), pool_windows(node), node.flag("count_include_pad"));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"AveragePool", average_pool},
    {"Conv", conv},
    {"MaxPool", max_pool},
});

}  // namespace

std::span<const Converter> window_converters() { return kConverters; }

}  // namespace sureshot::onnx
