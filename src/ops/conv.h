#pragma once

#include "ops/window.h"

namespace sureshot::ops {

/// Convolves `x`, which is [N, C, spatial...], with `weights`, which are [M, C / groups, taps...], in any
/// number of dimensions. The bias is [M].
Tensor conv(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
            const std::vector<Window>& windows, int64_t groups);

}  // namespace sureshot::ops
