#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Looks up, in a table of 256, each byte that is a costly function of one other byte, as a quantised sigmoid
/// or SiLU is:
///
///     quantize(sigmoid(dequantize(q)))  ->  table[q]
Graph tabulate(Graph graph);

}  // namespace sureshot
