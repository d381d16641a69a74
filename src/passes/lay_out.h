#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Chooses the order of each computed value's axes in memory. Where its operator has not asked for one, as a
/// convolution asks for channels last, a value follows its largest input. No transpose is ever inserted.
Graph lay_out(Graph graph);

}  // namespace sureshot
