#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Lets a tiny elementwise node compute again the one input that it would have to wait for, so that both can
/// run in one step. In an LSTM:
///
///     c = f(gates);  h = g(c, gates)  ->  c = f(gates);  h = g(f(gates), gates)
Graph recompute(Graph graph);

}  // namespace sureshot
