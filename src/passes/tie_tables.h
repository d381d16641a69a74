#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Lets the readers of a copy of a lookup table read the table itself. Exporters give a language model's last
/// layer a copy of its embeddings, in another shape or transposed.
///
///     table[id, k];  sum(x[k] * copy[k, n])  ->  table[id, k];  sum(x[k] * table[n, k])
///
/// The product still packs the table as it likes, and `share_tables` has the lookup follow.
Graph tie_tables(Graph graph);

}  // namespace sureshot
