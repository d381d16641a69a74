#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Constants for `weights = codes * scales`, which are worked out only if they are packed.
struct ByteWeights {
  Value codes;   ///< from -127 to 127 as int8, or 128 more than that as uint8
  Value scales;  ///< float32, one for each position along an axis
};

/// Of float weights. A channel with a weight that is not finite gets a scale that is not either.
ByteWeights to_bytes(const Value& weights, int axis, DType type);

}  // namespace sureshot
