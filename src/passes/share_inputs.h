#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Merges products that share an input into one with more columns, and with them the elementwise steps that
/// they all go through.
///
///     relu(x * a + p), relu(x * b + q)  ->  the two halves of relu(x * [a b] + [p q])
///
/// Weights are joined only if they always meet the same inputs, so none is stored twice. A large product is
/// left alone where it would lose an epilogue, or its place in a concatenation. Block weights are joined with
/// their scales and zero points, and their products always count as large.
Graph share_inputs(Graph graph);

}  // namespace sureshot
