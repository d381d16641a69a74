#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// Lays one or more tensors end to end along an axis.
Tensor concat(const std::vector<Tensor>& parts, int axis);

/// Likewise along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis);

}  // namespace sureshot::ops
