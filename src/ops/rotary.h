#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// Rotary embedding: it turns pairs of each head's first elements by angles that depend on the token.
struct Rotation {
  Tensor cosines;  ///< their last axis is that of the pairs
  Tensor sines;
  /// The indices, but for the last, of a token's angles.
  std::function<te::Indices(const te::Expr& entry, const te::Expr& token)> row_of;
  bool is_interleaved = false;  ///< a pair is two neighbours, and not one element from each half
};

/// The elements of `x`, which is [B, heads, S, D], when they are turned.
Builder::Element rotated(const Tensor& x, const Rotation& rotation);

inline Tensor rotate(const Tensor& x, const Rotation& rotation) {
  return x.builder().compute(x.shape(), rotated(x, rotation));
}

}  // namespace sureshot::ops
