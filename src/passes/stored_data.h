#pragma once

#include "graph/graph.h"

namespace sureshot {

/// A window that reads its data from a new value, in place of computing it again for each tap. The data is
/// what fusion and views have put there, with its padding; the weights stay. The new value lies along one of
/// the result's axes.
///
///     sum over t of relu(x[mirrored(p + t)]) * w[t]  ->  d[u] = relu(x[mirrored(u)]);  sum over t of d[p +
///     t] * w[t]
///
/// Nothing if the data is a plain load, or would be read only once.
std::optional<Value> with_stored_data(Graph& graph, ValueId id, int axis);

}  // namespace sureshot
