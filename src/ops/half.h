#pragma once

#include "graph/builder.h"

/// float16 and bfloat16. A graph computes in float32 between a model's inputs, casts and outputs, so only
/// those meet the narrow types, and as bit patterns.
namespace sureshot::ops {

/// The number that the uint16 `bits` stand for in a 16-bit float type, as a float32.
Tensor widen(const Tensor& bits, DType half);
/// The bits of the nearest value of that type. Halves go to even, and what is too large to infinity.
Tensor narrow(const Tensor& x, DType half);

}  // namespace sureshot::ops
