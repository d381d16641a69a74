#pragma once

#include <map>

#include "passes/weighted_sum.h"

namespace sureshot {

/// Makes a product of floats one of bytes, with no calibration. The weights become int8, with a scale for
/// each channel. The activations become uint8 as the product reads them, over the range that a kernel before
/// it finds: that of each token, or of each image if windows overlap. So no result depends on the rest of its
/// batch.
class ByteProducts {
 public:
  explicit ByteProducts(Graph& graph);

  /// What could take a layer's place. What that needs is added to the graph.
  std::optional<Value> rewrite(const WeightedSum& layer);
  /// The layer with only its weights as bytes, of this type. `BlockSums` can then quantise its data more
  /// finely.
  std::optional<Value> rewrite_weights(const WeightedSum& layer, DType type);

 private:
  /// The integers for a factor, in int32, and what one of them stands for.
  struct Factor {
    te::Expr steps;
    te::Expr scale;
  };

  std::optional<Factor> quantize_weights(const WeightedSum& layer, DType type);
  Factor quantize_data(const WeightedSum& layer);

  Graph& graph_;
  std::vector<bool> is_never_negative_;
  // Codes and scales, by the weights, their axis of channels and the type.
  std::map<std::tuple<ValueId, int, DType>, std::pair<ValueId, ValueId>> weights_;
};

}  // namespace sureshot
