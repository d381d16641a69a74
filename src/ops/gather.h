#pragma once

#include "graph/builder.h"

/// Operators that look elements up. A negative index counts from the end. An index out of range is refused if
/// it is a constant, and otherwise fails the run.
namespace sureshot::ops {

/// `x[i..., indices[j...], k...]`: the axes of `indices` take the place of `axis`.
Tensor gather(const Tensor& x, const Tensor& indices, int axis);

/// `x[i..., indices[i..., j, k...], k...]`: the result has the shape of `indices`.
Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis);

}  // namespace sureshot::ops
