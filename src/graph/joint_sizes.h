#pragma once

#include "graph/builder.h"

namespace sureshot {

/// As `Builder::size_from` for each of some scalars that lie in [0, most]. One segment sets all the new
/// symbols, so that a run on a GPU waits for them once.
Shape joint_sizes(const std::vector<Tensor>& scalars, const Dim& most);

}  // namespace sureshot
