#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Folds a per-channel scale, such as a batch norm's, into the weights of the product that feeds it.
///
///     (conv(x, w) + b) * scale  ->  conv(x, w * scale) + b * scale
///
/// Leaves them alone when a result on the way has another reader, or the product is exact. The weights are
/// not touched until they are packed, and their other readers keep them as they were.
/// Weights that the file has in 16 bits are left alone too: scaled, they would need 32, or be rounded again.
Graph fold_scales(Graph graph);

}  // namespace sureshot
