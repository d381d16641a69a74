#pragma once

#include <functional>

#include "passes/regions.h"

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

/// Gives a value that holds a region of a constant.
using CropConstant = std::function<ValueId(ValueId constant, const Region& region)>;

/// Cuts one node into ordinary ones, each with its own part of the constants. They go to the end of the
/// graph, for `prune` to sort.
void cut_node(Graph& graph, ValueId node, const std::vector<int64_t>& size,
              const CropConstant& crop_constant);

}  // namespace sureshot
