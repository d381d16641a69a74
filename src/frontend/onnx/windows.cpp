#include "frontend/onnx/windows.h"

#include "ops/conv.h"
#include "ops/require.h"

namespace sureshot::onnx {

std::vector<ops::Window> given_windows(Call& node, const Integers& sizes) {
  const size_t rank = sizes.size();
  const Integers strides = node.list("strides", rank, 1);
  const Integers dilations = node.list("dilations", rank, 1);
  const Integers pads = node.list("pads", 2 * rank, 0);
  const std::string_view auto_pad = node.find<std::string_view>("auto_pad").value_or("");
  if (!auto_pad.empty() && auto_pad != "NOTSET" && pads != Integers(2 * rank, 0))
    refuse("auto_pad and pads are both given");

  std::vector<ops::Window> windows;
  for (size_t i = 0; i < rank; ++i)
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[i + rank]});
  return windows;
}

std::optional<ops::OddPad> same_padding(Call& node) {
  return node.choice<std::optional<ops::OddPad>>("auto_pad", {{"NOTSET", {}},
                                                              {"", {}},
                                                              {"VALID", {}},
                                                              {"SAME_UPPER", ops::OddPad::After},
                                                              {"SAME_LOWER", ops::OddPad::Before}});
}

std::vector<ops::Window> windows_over(Call& node, const Tensor& x, const Integers& sizes, bool round_up) {
  ops::require_rank(x, static_cast<int>(sizes.size()) + 2);
  const std::optional<ops::OddPad> odd = same_padding(node);
  std::vector<ops::Window> windows = given_windows(node, sizes);
  for (int i = 0; i < windows.size(); ++i) {
    windows[i].round_up = round_up;
    if (odd) windows[i] = pad_same(windows[i], x.dim(i + 2), *odd);
  }
  return windows;
}

Integers kernel_shape(Call& node, const Tensor& weights) {
  ops::require_rank_at_least(weights, 3);
  if (std::optional<Integers> given = node.find<Integers>("kernel_shape")) return *std::move(given);
  const Shape shape = weights.shape();
  return values_of(std::span(shape).subspan(2));
}

Tensor convolve(Call& node, const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias) {
  return ops::conv(x, weights, bias, windows_over(node, x, kernel_shape(node, weights)),
                   node.integer("group", 1));
}

}  // namespace sureshot::onnx
