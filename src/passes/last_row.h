#pragma once

#include <string>

#include "graph/graph.h"

namespace sureshot {

/// Leaves an output only the last position along its axis before the last, and computes no other.
///
///     logits[b, s, v] = head(norm(x))  ->  logits[b, 0, v] = head(norm(x[b, seq - 1]))
///
/// A node is cropped once all its readers are, and they read only its last position: so in a decoder all is
/// that follows the last layer's keys and values. That goes on into the arms of a branch, but not into loops.
/// A run that has no position fails. It takes nodes of one stage, as they are before they are fused.
Graph keep_last_row(Graph graph, const std::string& output);

}  // namespace sureshot
