#pragma once

#include "graph/graph.h"
#include "passes/pipeline.h"

namespace sureshot {

/// Stores float32 activations and weights as half. Loads widen them again, so all arithmetic stays as it was.
///
/// These stay float32: the model's inputs and outputs, whatever shares a concatenation with one, constants
/// with one axis, such as biases, and constants that half's range does not hold, such as masks.
Graph store_halves(Graph graph);

/// Lets each contraction round its factors.
Pipeline allow_rounding(Pipeline pipeline, te::Precision precision);

}  // namespace sureshot
