#pragma once

#include "passes/find_chains.h"

namespace sureshot {

/// The chains that give the least memory, the arena's and the strips', for a little more work. Each percent
/// of work has to save two of memory, and all together may add a fifth.
std::vector<Chain> leanest_chains(const Graph& graph, const Target& target);

/// The chains that take the least work, by keeping in a core's cache what would not fit there whole. A GPU
/// has none.
std::vector<Chain> fastest_chains(const Graph& graph, const Target& target);

}  // namespace sureshot
