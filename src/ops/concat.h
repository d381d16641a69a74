#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// Lays one or more tensors end to end along an axis.
Tensor concat(const std::vector<Tensor>& parts, int axis);

/// Likewise along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis);

/// `x` with `rows` in place of its own from position `first` on, which is not negative. They may reach past
/// its end. It is a concatenation of them and what stays, so a state takes it in place. `length` is the
/// result's, for a caller that has a simpler formula than the greater of both ends.
Tensor overwrite_rows(const Tensor& x, int axis, const Dim& first, const Tensor& rows,
                      const std::optional<Dim>& length = {});

}  // namespace sureshot::ops
