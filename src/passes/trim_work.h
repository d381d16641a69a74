#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Leaves out what cannot reach a result. It takes nodes of one stage, as they are before they are fused.
///
/// - Taps that only ever meet padding, as most do of a wide dilation over a small image.
/// - Elements that all readers skip: before a 1 x 1 convolution with a stride of 2, three pixels of four.
Graph trim_work(Graph graph);

}  // namespace sureshot
