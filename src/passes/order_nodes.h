#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Orders the nodes so that the fewest bytes are live at once: of two branches, the one that needs much and
/// leaves little goes first. The model's own order stays unless another has a lower peak.
///
/// It is a beam search over which nodes have run, exhaustive for a few branches, and linear in the graph's
/// size.
Graph order_nodes(Graph graph);

}  // namespace sureshot
