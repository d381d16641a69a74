#pragma once

#include "graph/graph.h"

namespace sureshot {

/// A node with the constants of one element that it loads written into its expressions.
Node inline_scalars(const Graph& graph, const Node& node);

}  // namespace sureshot
