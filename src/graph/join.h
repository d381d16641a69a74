#pragma once

#include "graph/graph.h"

namespace sureshot {

/// A node that lays values, none of them empty, end to end along an axis. It lists every part as an input, in
/// order, even one that stands in it twice.
Value join_of(const Graph& graph, const std::vector<ValueId>& parts, int axis,
              std::vector<std::string> sources);

}  // namespace sureshot
