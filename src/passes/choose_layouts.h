#pragma once

#include "passes/market.h"

namespace sureshot {

/// Asks the predictor about what `lay_out` and `fuse` decided by rule, where a kernel shows signs of a poor
/// choice. It judges each value as it will lie in memory: an output is row-major, and a part of a
/// concatenation follows the whole.
///
/// - A map that `fuse` kept apart from the reduction before it may become its epilogue after all.
/// - With `may_reorder`, a reduction whose vectors would be gathered, scattered or mostly empty may run along
///   another axis. Its inputs, or what it makes of them, may be copied to suit that, and its result may be
///   copied back or stay so.
Graph choose_layouts(Graph graph, bool may_reorder, const Judge& judge);

}  // namespace sureshot
