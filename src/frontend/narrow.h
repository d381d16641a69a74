#pragma once

#include <functional>

#include "frontend/open_axes.h"
#include "graph/builder.h"

namespace sureshot::frontend {

/// Builds all of a model, with the symbols that `axes` gives its inputs.
using Attempt = std::function<void(Builder& builder, OpenAxes& axes)>;

/// Imports a model until there is no more to learn of its inputs' sizes. What an attempt requires of them in
/// every run narrows them for the next (frontend/solve.h), even if it is refused part way. That makes
/// formulas simpler, and may make one a constant that has to be. Two attempts are usually enough.
Graph import_narrowing(Threads threads, const Attempt& attempt);

}  // namespace sureshot::frontend
