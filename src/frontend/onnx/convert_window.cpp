// Convolution and pooling.

#include <array>

#include "frontend/onnx/converters.h"
#include "frontend/onnx/windows.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/create.h"
#include "ops/pool.h"
#include "ops/power.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scatter.h"
#include "ops/view.h"
#include "support/misfit.h"

namespace sureshot::onnx {
namespace {

Results conv(Call& node) { return convolve(node, node.input(0), node.input(1), node.optional_input(2)); }

Results conv_transpose(Call& node) {
  const Tensor x = node.input(0);
  std::vector<ops::Window> windows = given_windows(node, kernel_shape(node, node.input(1)));
  const size_t rank = windows.size();
  ops::require_rank(x, static_cast<int>(rank) + 2);
  const std::optional<ops::OddPad> odd = same_padding(node);
  const Integers extra = node.list("output_padding", rank, 0);
  Integers sizes = node.find<Integers>("output_shape").value_or(Integers());
  if (sizes.size() == rank + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (!sizes.empty() && sizes.size() != rank)
    refuse(R"("output_shape" must have {} values, but has {})", rank, sizes.size());

  for (int i = 0; i < rank; ++i) {
    ops::Window& window = windows[i];
    if (window.pad_before.most() < 0 || window.pad_after.most() < 0 || extra[i] < 0)
      refuse("its pads cannot be negative");
    if (!sizes.empty() || odd) {
      window.pad_before = window.pad_after = 0;
      const Dim size = sizes.empty() ? x.dim(i + 2) * window.stride : sizes[i];
      Dim excess = swept_by(window, x.dim(i + 2)) + extra[i] - size;
      // As in ONNX Runtime, auto_pad only crops, even where a long stride leaves the result too short.
      if (sizes.empty()) excess = greater(excess, 0);
      window.pad_before = greater(odd == ops::OddPad::After ? floor_div(excess, 2) : ceil_div(excess, 2), 0);
      window.pad_after = excess - window.pad_before;
    }
    window.pad_after = window.pad_after - extra[i];
  }
  return ops::conv_transpose(x, node.input(1), node.optional_input(2), windows, node.integer("group", 1));
}

Results causal_conv_with_state(Call& node) {
  const Tensor x = node.input(0);
  const Tensor weights = node.input(1);
  ops::require_rank(x, 3);
  ops::require_rank(weights, 3);
  const ops::Window window{.size = weights.dim(2).value(), .dilation = node.integer("dilation", 1)};
  if (window.size < 1 || window.dilation < 1) refuse("its kernel's size and its dilation must be positive");
  ops::require_shape(weights, {x.dim(1), 1, window.size});
  const Dim history = ops::span_of(window) - 1;
  const Shape kept = ops::with_axis(x.shape(), 2, history);
  const Tensor past = node.optional_input(3).value_or(ops::broadcast_to(ops::scalar_like(x, 0), kept));
  ops::require_shape(past, kept);
  const std::optional<Tensor> bias = node.optional_input(2);
  const bool is_gated = node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  if (x.dim(2) == 0) return std::vector{x, past};

  const Tensor all = ops::concat({past, x}, 2);
  const Tensor y = ops::conv(all, weights, bias, {window}, weights.dim(0).value());
  return std::vector{is_gated ? ops::swish(y, 1) : y, ops::slice(all, {{2, x.dim(2), history}})};
}

Results col2im(Call& node) {
  return ops::overlap_add(node.input(0), node.input_shape(1), given_windows(node, node.known_integers(2)));
}

/// ONNX Runtime rounds towards zero, so a window that overhangs the image by less than its stride is taken
/// once. An open side does not go so low, as every position would then need a test for the end.
std::vector<ops::Window> pool_windows(Call& node) {
  const Tensor x = node.input(0);
  std::vector<ops::Window> windows =
      windows_over(node, x, node.required<Integers>("kernel_shape"), node.flag("ceil_mode"));
  int axis = 2;
  for (ops::Window& window : windows) {
    const Dim room = x.dim(axis++) + window.pad_before + window.pad_after - ops::span_of(window);
    if (room.is_constant() && room.value() < 0) window.round_up = true;
  }
  return windows;
}

Results max_pool(Call& node) {
  const Tensor x = node.input(0);
  const bool column_major = node.flag("storage_order");
  const Tensor maxima = ops::max_pool(x, pool_windows(node));
  if (!node.has_output(1)) return maxima;
  return std::vector{maxima, ops::arg_max_pool(x, maxima, pool_windows(node), column_major)};
}

Results max_unpool(Call& node) {
  const Tensor x = node.input(0);
  const std::vector<ops::Window> windows = given_windows(node, node.required<Integers>("kernel_shape"));
  ops::require_rank(x, static_cast<int>(windows.size()) + 2);
  Shape sizes = x.shape();
  for (int i = 0; i < windows.size(); ++i) sizes[i + 2] = swept_by(windows[i], sizes[i + 2]);
  const Shape shape = node.optional_input(2) ? node.input_shape(2) : sizes;
  for (const Dim& size : shape)
    node.builder().require_at_most(0, size, fmt::format("the sizes {} cannot be negative", to_string(shape)));
  if (shape.size() != sizes.size())
    refuse_shapes("the output_shape {} must have the {} axes of the input", to_string(shape), sizes.size());

  const Shape flat{element_count(x.shape())};
  const Tensor zeros = ops::broadcast_to(ops::scalar_like(x, 0), {element_count(shape)});
  return ops::reshape(ops::scatter_elements(zeros, ops::reshape(node.input(1), flat), ops::reshape(x, flat),
                                            0, te::Reducer::None),
                      shape);
}

Results average_pool(Call& node) {
  return ops::average_pool(node.input(0), pool_windows(node), node.flag("count_include_pad"));
}

/// The p-norm, given how to sum.
Tensor norm(Call& node, const std::function<Tensor(const Tensor&)>& sum) {
  const Tensor x = node.input(0);
  const auto order = static_cast<double>(node.integer("p", 2));
  ops::require_float(x);
  return ops::power(sum(ops::power(ops::abs(x), ops::scalar_like(x, order))), ops::scalar_like(x, 1 / order));
}

Results lp_pool(Call& node) {
  return norm(node, [&](const Tensor& x) { return ops::sum_pool(x, pool_windows(node)); });
}

Results global_lp_pool(Call& node) {
  return norm(node, [](const Tensor& x) { return ops::reduce_sum(x, ops::axes_between(2, x.rank())); });
}

constexpr auto kConverters = std::to_array<Converter>({
    {"AveragePool", average_pool},
    {"CausalConvWithState", causal_conv_with_state},
    {"Col2Im", col2im},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"GlobalLpPool", global_lp_pool},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool},
});

}  // namespace

std::span<const Converter> window_converters() { return kConverters; }

}  // namespace sureshot::onnx
