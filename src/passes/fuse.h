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

/// A value and its only reader as one node, if `fuse` could have made that, but left it to the predictor.
/// Such a reader divides its indices, as that of a transposed convolution does.
std::optional<Node> doubtful_epilogue(const Graph& graph, ValueId value, ValueId reader);

}  // namespace sureshot
