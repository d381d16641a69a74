#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Lets each attention compute its mask for itself, if that follows from positions and from data of the
/// queries alone or the keys alone. No tensor of queries by keys is then stored, and sketches can see which
/// keys are hidden.
///
///     mask[q, k] = select(range[k] <= range[q] && real[k], 0, lowest);  s + mask[q, k]
///       ->  s + select(k <= q && real[k], 0, lowest)
///
/// Small masks of a fixed size stay. It takes nodes of one stage, before constants are folded.
Graph inline_masks(Graph graph);

}  // namespace sureshot
