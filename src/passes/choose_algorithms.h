#pragma once

#include <functional>

#include "graph/graph.h"

namespace sureshot {

/// The microseconds that flattened kernels would take.
using Judge = std::function<std::vector<double>(std::span<const te::Kernel>)>;

/// Computes each node by the algorithm with the lowest predicted total: as it is, or by Winograd's with one
/// size of tile or another.
Graph choose_algorithms(Graph graph, const Judge& judge);

}  // namespace sureshot
