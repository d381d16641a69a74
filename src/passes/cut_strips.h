#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Consecutive nodes, of which only the last is read from outside, and the size of the strips of that one.
struct Chain {
  std::vector<ValueId> nodes;
  std::vector<int64_t> strip;  ///< along each axis; the last strip may be shorter
};

/// Computes each chain depth first, a strip at a time, so that the values inside it never exist whole.
///
///     y = pool(conv(x))  ->  y = concat(pool(conv(rows 0..9 of x)), pool(conv(rows 7..17 of x)), ...)
///
/// A strip computes its own halo, so strips are independent of each other.
Graph cut_strips(Graph graph, std::span<const Chain> chains);

/// The same for one chain, whose new nodes go to the end of the graph for `prune` to sort. They are marked as
/// strips only if the chain has a number.
void cut_chain(Graph& graph, const Chain& chain, std::optional<int> number);

}  // namespace sureshot
