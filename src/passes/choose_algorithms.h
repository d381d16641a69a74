#pragma once

#include <functional>

#include "graph/graph.h"

namespace sureshot {

/// The microseconds that flattened kernels would take.
using Judge = std::function<std::vector<double>(std::span<const te::Kernel>)>;

struct Algorithms {
  bool winograd = false;
  bool online_softmax = false;
  bool on_cpu = false;
};

/// Computes each layer by the algorithm with the lowest predicted total: as it is, a convolution by
/// Winograd's with one size of tile or another, or attention in one kernel.
Graph choose_algorithms(Graph graph, const Algorithms& allowed, const Judge& judge);

}  // namespace sureshot
