#pragma once

#include <map>

#include "passes/weighted_sum.h"

namespace sureshot {

/// Sums a product with block weights in two levels, so that only their codes take part in the inner one:
///
///     sum over blocks of (sum(x * codes) * step - zero * sum(x) * step) * scale
///
/// In bytes, `x` is first quantised to int8 with a `step` of its own for each block, and the inner sums are
/// integers. That also serves byte weights that have no blocks.
class BlockSums {
 public:
  explicit BlockSums(Graph& graph) : graph_(graph) {}

  /// Whether the model allows the other factor of these weights to become bytes.
  bool model_allows_bytes(const WeightedSum& layer) const;

  /// What could take a layer's place, if it has block weights. What that needs is added to the graph, unless
  /// a layer with the same input has added it.
  std::optional<Value> rewrite(const WeightedSum& layer, bool in_bytes);

 private:
  te::Expr add_once(const Shape& extents, const std::vector<te::Stage>& stages, const WeightedSum& layer);

  Graph& graph_;
  std::map<std::string, ValueId> added_;  // by their programs
};

}  // namespace sureshot
