#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Drops the values that no output needs, but never an input. A pass may append the values that it makes to
/// the graph: each node is put after those that it reads, and each constant just before its first reader.
Graph prune(Graph graph);

}  // namespace sureshot
