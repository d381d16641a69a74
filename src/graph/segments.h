#pragma once

#include <vector>

#include "graph/graph.h"

namespace sureshot {

/// The segment of the script in which each node runs: the latest that precedes all uses of its result on
/// every way to them. So what only one arm of a branch needs runs in that arm alone. -1 if nothing needs it.
///
/// Whatever a node reads is there by then, since variables and symbols are made before their readers. That
/// stays so as long as passes merge no two nodes of different segments, unless one only serves the other.
std::vector<int> segments_of(const Graph& graph);

/// The nodes that something needs, in the order that they run in each segment.
std::vector<std::vector<ValueId>> nodes_by_segment(const Graph& graph);

}  // namespace sureshot
