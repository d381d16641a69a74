#pragma once

#include <functional>

#include "graph/graph.h"

namespace sureshot::frontend {

/// Imports a model, again and again until its shapes agree. Where two sizes must be equal and are so only for
/// some values of the symbols, the next attempt has a symbol narrowed to those: to every 32nd value, say, or
/// to the sum of two others. A run checks that.
Graph import_narrowing(const std::function<Graph(std::vector<Symbol>& symbols)>& attempt);

}  // namespace sureshot::frontend
