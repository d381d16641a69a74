#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Stores float32 activations and weights as half. Loads widen them again, so all arithmetic stays as it was.
///
/// These stay float32: the model's inputs and outputs; constants that are not weights, or that half's range
/// does not hold; masks, and the scores of a softmax; numbers from or for integers; and what shares a
/// concatenation with any.
Graph store_halves(Graph graph);

}  // namespace sureshot
