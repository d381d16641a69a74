#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Computes the nodes that read only constants, and writes constants of one element into the expressions
/// that load them. A node that would keep the interpreter busy for many seconds is left to run time, and
/// so is the decoding of block weights, which then keep their size.
Graph fold_constants(Graph graph);

}  // namespace sureshot
