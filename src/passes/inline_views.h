#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Makes the readers of a reshape, transpose, slice or broadcast index its input instead, so that it moves
/// no data.
///
///     t = x[j, i];  y = f(t[i, j])  ->  y = f(x[j, i])
///
/// The node stays where an output or a concatenation needs it in memory.
Graph inline_views(Graph graph);

}  // namespace sureshot
