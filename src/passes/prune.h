#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Drops the values that no output needs, but never an input. A pass may append the values that it makes to
/// the graph: each node is put after those that it reads, and each constant just before its first reader.
///
/// The nodes keep their order otherwise, but for those in `first`, which come before the rest.
Graph prune(Graph graph, std::span<const ValueId> first = {});

}  // namespace sureshot
