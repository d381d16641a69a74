#pragma once

#include <optional>

#include "graph/graph.h"

namespace sureshot {

/// Keeps a state's caches in 16 bits: those that the model has so, and with `half` those of float32 too. The
/// rounding moves from the whole cache to its new rows, and each reader widens what it loads:
///
///     round(join(widen(cache), rows))  ->  join(cache, round(rows))
///
/// What runs compute anew, such as a recurrent layer's state, stays as wide as the model has it.
Graph store_caches(Graph graph, std::optional<DType> half);

}  // namespace sureshot
