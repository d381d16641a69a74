#pragma once

#include "frontend/open_axes.h"
#include "graph/graph.h"

namespace sureshot::frontend {

/// The inputs' symbols, with a value to pick schedules for in each open one. It follows from what the axis is
/// for in `graph`, whose symbols have since become the formulas `renewed`:
///
/// - A leading axis over which no convolution slides is a batch, of 1.
/// - An input's only other open axis is a length, of 128. Two are an image's sides, of 320, and more are a
///   volume's, of 64.
/// - These double while the layers would shrink them to next to nothing, as they do a waveform.
/// - Of the round sizes near that, the nearest stays that meets most of what the script requires.
std::vector<Symbol> with_usual_sizes(const OpenAxes& axes, const Graph& graph, const Script& script,
                                     const Shape& renewed);

}  // namespace sureshot::frontend
