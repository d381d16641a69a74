#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Keeps quantised tensors as bytes in memory. Each reader dequantises them for itself, and a reduction does
/// so only once it is done:
///
///     sum((a - za) * sa * (w - zw) * sw)  ->  float(sum((a - za) * (w - zw))) * (sa * sw)
///     max((a - z) * s)                    ->  (max(a) - z) * s
///     quantize(dequantize(a))             ->  a, if the two agree
///
/// Sums are int32 where none can overflow. A depthwise layer, which no dot instruction would serve, sums
/// whole floats instead. The weights of a convolution of floats are left to be folded, for Winograd's
/// algorithm.
Graph dequantize_late(Graph graph);

}  // namespace sureshot
