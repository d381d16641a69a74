// Spectra, and the windows and filters that go with them.

#include <array>
#include <numbers>

#include "frontend/onnx/converters.h"
#include "ops/arithmetic.h"
#include "ops/elementary.h"
#include "ops/fourier.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using ops::Transform;
using te::Expr;

Expr real(double value) { return te::constant(DType::F64, value); }

Expr wide(const Expr& x) { return te::cast(DType::F64, x); }

Results dft(Call& node) {
  const Tensor x = node.input(0);
  const int64_t given = node.opset() < 20        ? node.integer("axis", 1)
                        : node.optional_input(2) ? node.known_integer(2)
                                                 : -2;
  const int axis = ops::resolve_axis(given, x.rank());
  const bool is_half = node.flag("onesided");
  const Transform forward = is_half ? Transform::ForwardHalf : Transform::Forward;
  const Transform inverse = is_half ? Transform::InverseHalf : Transform::Inverse;
  const Transform transform = node.flag("inverse") ? inverse : forward;
  const Dim usual = transform == Transform::InverseHalf ? (x.dim(axis) - 1) * 2 : x.dim(axis);
  return ops::fourier(x, axis, node.optional_input(1) ? node.input_size(1) : usual, transform);
}

Results stft(Call& node) {
  // ONNX asks for a last axis of parts, but ONNX Runtime also takes a real signal without it, as PyTorch
  // writes it.
  const Tensor signal = node.input(0).rank() == 2 ? ops::unsqueeze(node.input(0), {2}) : node.input(0);
  const std::optional<Tensor> window = node.optional_input(2);
  ops::require_rank(signal, 3);
  Builder& builder = node.builder();
  const Dim step = node.input_size(1);
  const Dim length = node.optional_input(3) || !window ? node.input_size(3) : element_count(window->shape());
  ops::require_that(builder, Expr(step) >= 1 && Expr(length) >= 1 && Expr(length) <= signal.dim(1),
                    fmt::format("cannot cut {} into frames of {} that are {} apart",
                                to_string(signal.shape()), to_string(length), to_string(step)));
  if (window) ops::require_shape(*window, {length});
  if (window) ops::require_same_type(signal, *window);

  const Dim later = builder.size_from(te::floor_div(signal.dim(1) - length, step), signal.dim(1));
  const Shape shape{signal.dim(0), later + 1, length, signal.dim(2)};
  const Tensor frames = builder.compute(shape, [&](const te::Indices& at) {
    const Expr sample = signal({at[0], at[1] * step + at[2], at[3]});
    return window ? sample * (*window)({at[2]}) : sample;
  });
  return ops::fourier(frames, 2, length,
                      node.flag("onesided", true) ? Transform::ForwardHalf : Transform::Forward);
}

/// `a - b cos(t) + c cos(2 t)`, with t going once round.
Results cosine_window(Call& node, double a, double b, double c) {
  const Dim size = node.input_size(0);
  const Expr period = wide(size - (node.flag("periodic", true) ? 0 : 1));
  const Tensor window = node.builder().compute({size}, [&](const te::Indices& at) {
    const Expr angle = wide(at[0]) * (real(2 * std::numbers::pi) / period);
    return real(a) - real(b) * ops::math::cos(angle) + real(c) * ops::math::cos(angle + angle);
  });
  return frontend::cast(window, node.type("output_datatype", DType::F32));
}

Results hann_window(Call& node) { return cosine_window(node, 0.5, 0.5, 0); }
Results blackman_window(Call& node) { return cosine_window(node, 0.42, 0.5, 0.08); }

Results hamming_window(Call& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F), 0);
}

/// A triangle for each band, whose corners lie on whole bins.
Results mel_weight_matrix(Call& node) {
  const Shape sizes{node.input_size(0), node.input_size(1), node.input_size(2)};
  const auto pitch = [&](size_t i) { return ops::math::log1p(wide(node.input_number(i)) / real(700)); };
  const Expr lowest = pitch(3);
  const Expr step = (pitch(4) - lowest) / wide(sizes[0] + 2);

  const Tensor corners = node.builder().compute({sizes[0] + 2}, [&](const te::Indices& at) {
    const Expr hertz = real(700) * ops::math::expm1(wide(at[0]) * step + lowest);
    return floor(hertz * wide(sizes[1] + 1) / wide(sizes[2]));
  });
  const Tensor weights =
      node.builder().compute({floor_div(sizes[1], 2) + 1, sizes[0]}, [&](const te::Indices& at) {
        const Expr bin = te::cast(DType::F64, at[0]);
        const Expr peak = corners({at[1] + 1});
        const Expr foot = corners({at[1] + select(bin < peak, 0, 2)});
        return select(equal(bin, peak), real(1), max(real(1) - abs(bin - peak) / abs(foot - peak), real(0)));
      });
  return frontend::cast(weights, node.type("output_datatype", DType::F32));
}

constexpr auto kConverters = std::to_array<Converter>({
    {"BlackmanWindow", blackman_window},
    {"DFT", dft},
    {"HammingWindow", hamming_window},
    {"HannWindow", hann_window},
    {"MelWeightMatrix", mel_weight_matrix},
    {"STFT", stft},
});

}  // namespace

std::span<const Converter> signal_converters() { return kConverters; }

}  // namespace sureshot::onnx
