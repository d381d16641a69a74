#pragma once

#include "passes/pipeline.h"

namespace sureshot {

/// Gives each value a place and strides, and turns each node into a launch.
///
/// Outputs are computed in the caller's buffers, and the parts of a concatenation inside it. A concatenation
/// of parts that already lie side by side is a view of them. What would have to be in two places is copied.
///
/// With `pad_rows`, rows whose pitch would map them to the same few cache sets are a cache line longer.
Pipeline assign_views(const Graph& graph, bool pad_rows);

}  // namespace sureshot
