#pragma once

#include <functional>

#include "frontend/open_axes.h"
#include "graph/graph.h"

namespace sureshot::frontend {

/// Imports a model, again and again until its shapes agree. Where two sizes must be equal and are so only for
/// some values of the symbols, the next attempt has namesakes tied, or else a symbol narrowed to those
/// values: to every 32nd, say, or to the sum of two others. A run checks that.
Graph import_narrowing(const std::function<Graph(OpenAxes& axes)>& attempt);

}  // namespace sureshot::frontend
