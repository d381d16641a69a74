#pragma once

#include "graph/graph.h"

namespace sureshot {

/// A pool over a large window as one along each of its axes, which it adds to the graph but for the last. A
/// window of 9 × 9 then takes 18 steps for each result, in place of 81. Nothing for any other value.
std::optional<Value> separate_window(Graph& graph, ValueId id);

}  // namespace sureshot
