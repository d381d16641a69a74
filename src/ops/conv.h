#pragma once

#include "ops/window.h"

namespace sureshot::ops {

/// Convolves `x`, which is [N, C, spatial...], with `weights`, which are [M, C / groups, taps...], in any
/// number of dimensions. The bias is [M].
Tensor conv(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
            const std::vector<Window>& windows, int64_t groups);

/// The transpose of that, with `weights` as [C, M / groups, taps...]. The pads crop the result, and negative
/// ones extend it.
///
/// It runs as a plain convolution of stride 1 with a filter for each phase, so the zeros between the elements
/// of `x` are never multiplied.
Tensor conv_transpose(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                      const std::vector<Window>& windows, int64_t groups);

/// Adds up windows' contents, [N, C * taps, positions], into an image [N, C, extents...].
Tensor overlap_add(const Tensor& columns, const Shape& extents, const std::vector<Window>& windows);

}  // namespace sureshot::ops
