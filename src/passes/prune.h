#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Drops the values that no output needs, but never an input. A pass may append the constants that it makes
/// to the graph: each is moved to just before its first reader.
Graph prune(Graph graph);

}  // namespace sureshot
