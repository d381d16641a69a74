#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Cuts each node whose weights are more than `most_bytes` into nodes that need a slice of them each.
///
///     x * [a b]  ->  concat(x * a, x * b)
///     table[i]   ->  i < n ? first_half[i] : second_half[i - n], one half after the other
///
/// A node that needs all its weights for each element of its result stays whole.
Graph slice_weights(Graph graph, int64_t most_bytes);

/// A slice that keeps a GPU busy, and of which a few are still a small part of the graph's weights.
int64_t slice_bytes_for(const Graph& graph);

}  // namespace sureshot
