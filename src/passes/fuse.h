#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Merges nodes into the kernels that will run, so that their results need not pass through memory. It looks
/// only at loop structure, and makes three sweeps, the most valuable first:
///
/// 1. Epilogues: elementwise nodes merge with each other, and with the one reduction that feeds them.
/// 2. Rows: reductions merge with the nodes that use their totals across the same row. So a softmax or a norm
///    becomes one kernel, whether the model has it as one operator or as ten.
/// 3. Prologues: an elementwise node that is left merges with the contraction that reads it.
///
/// A value with two readers stays in memory, and no element is computed twice here.
Graph fuse(Graph graph);

}  // namespace sureshot
