#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Merges products with few rows that share their weights into one with more rows, which reads the weights
/// once.
///
///     x * w, y * w  ->  the two halves of [x; y] * w
///
/// They must follow equally many reductions, so none depends on another.
Graph share_weights(Graph graph);

}  // namespace sureshot
