#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Moves a pool of sums before the product of one pixel's channels that feeds it, which then has fewer
/// pixels.
///
///     average_pool(conv_1x1(f(x)) + bias)  ->  conv_1x1(average_pool(f(x))) + bias
///
/// Leaves a pool that meets padding, and a product with another reader or any other epilogue.
Graph pool_early(Graph graph);

}  // namespace sureshot
