#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Shortens the epilogues of fused kernels that read bytes and quantise again. The result's scale joins the
/// constants before it, and bytes that never leave the kernel stay floats:
///
///     round((total * scale[c] + bias[c]) / s)  ->  round(total * scale'[c] + bias'[c])
///     float(uint8(round(x) + z)) - z           ->  clamp(round(x), -z, 255 - z)
///
/// A result that lies within a rounding error of a half may then take the other step, as in ONNX Runtime.
Graph fold_requantizing(Graph graph);

}  // namespace sureshot
