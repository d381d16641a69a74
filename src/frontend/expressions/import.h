#pragma once

#include "frontend/options.h"
#include "graph/graph.h"

namespace sureshot::expressions {

/// Turns what `sureshot.te` hands over into a graph: one line of JSON, and then the data of the constants.
/// The package and the compiler are built together, so this is no format to keep files in.
Graph import_model(const Bytes& model, const frontend::ImportOptions& options);

}  // namespace sureshot::expressions
