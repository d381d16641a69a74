#pragma once

#include <optional>

#include "graph/graph.h"

namespace sureshot {

struct Narrowing {
  std::optional<DType> round_to;  ///< the 16-bit float to which weights may be rounded
  /// If set, weights that fit this type take it instead, unless a dot instruction needs them in `round_to`.
  std::optional<DType> finer;
  bool has_dot = false;
  bool keeps_float16 = true;    ///< else a file's float16 weights are widened as they are packed
  std::vector<DType> if_exact;  ///< for the float32 weights of single rows: the first that holds them exactly
};

/// Keeps weights and tables in 16 bits: those that the file has so, those that may be rounded, and those that
/// lose nothing by it, as when a model was trained in 16 bits. Loads widen them again, so all arithmetic
/// stays as it was.
///
///     x * w  ->  x * float32(w)
///
/// These are not rounded: weights beyond the type's range, and those whose readers must be exact.
Graph narrow_weights(Graph graph, const Narrowing& allowed);

}  // namespace sureshot
