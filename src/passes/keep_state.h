#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace sureshot {

/// Pairs outputs with the inputs that they feed, and marks both as a state's. The patterns are those of
/// `--state`:
///
///     present.* = past.*    pairs "present.0.key" with "past.0.key"
///
/// Refuses a pattern that matches nothing, an output that could never be its input, and the output that
/// `--last-row` has cropped.
Graph keep_state(Graph graph, const std::map<std::string, std::string>& patterns, const std::string& cropped);

}  // namespace sureshot
