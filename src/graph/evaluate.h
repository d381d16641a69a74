#pragma once

#include <vector>

#include "graph/graph.h"

namespace sureshot {

/// A constant's elements with its scale applied. Only a scaled one is copied.
Bytes plain_bytes(const Value& value);

/// Interprets a node whose inputs are all constants.
Constant evaluate(const Graph& graph, const Node& node);

/// Interprets a whole graph, for tests. Inputs and outputs are dense, row-major, and in the ports' order.
std::vector<Bytes> evaluate(Graph graph, const std::vector<Bytes>& inputs);

}  // namespace sureshot
