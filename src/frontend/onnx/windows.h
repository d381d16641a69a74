#pragma once

#include "frontend/onnx/call.h"
#include "ops/window.h"

/// The attributes that convolutions and pools share.
namespace sureshot::onnx {

/// Windows of these sizes, with the node's strides, dilations and pads.
std::vector<ops::Window> given_windows(Call& node, const Integers& sizes);

/// The end that gets the larger half, if `auto_pad` asks for the same size. Otherwise the pads are as given.
std::optional<ops::OddPad> same_padding(Call& node);

/// Those windows over `x`, with `auto_pad` applied.
std::vector<ops::Window> windows_over(Call& node, const Tensor& x, const Integers& sizes,
                                      bool round_up = false);

/// A convolution's `kernel_shape`, or else that of its weights.
Integers kernel_shape(Call& node, const Tensor& weights);

/// The node as a convolution of these operands.
Tensor convolve(Call& node, const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias);

}  // namespace sureshot::onnx
