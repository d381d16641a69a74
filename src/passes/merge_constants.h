#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Makes one of constants that hold the same elements, in a graph that has branches or loops. Exporters give
/// each arm its own copy of the weights, and folding makes more.
///
///     if c: x * w1 else: y * w2  ->  if c: x * w1 else: y * w1
Graph merge_constants(Graph graph);

}  // namespace sureshot
