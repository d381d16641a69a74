#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Whether a fused graph's activations are likely to have a few channels that dwarf the rest. Such channels
/// build up in a residual stream that passes its norms by, as in GPT-2, Llama and ViT, and unlike in BERT.
/// One range for a whole token then leaves its other channels only a few steps.
bool may_have_outliers(const Graph& graph);

}  // namespace sureshot
