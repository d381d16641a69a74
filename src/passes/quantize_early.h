#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Makes activations unsigned bytes, and as early as can be.
///
///     int8(round(x / s) + z)   ->  uint8(round(x / s) + z + 128) - 128
///     quantize(concat(a, b))   ->  concat(quantize(a), quantize(b))
///
/// The 128 joins the zero point of whatever reads them. After a ReLU the two cancel, and x86's dot
/// instruction takes unsigned activations as they lie.
Graph quantize_early(Graph graph);

}  // namespace sureshot
