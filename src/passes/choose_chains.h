#pragma once

#include "passes/find_chains.h"

namespace sureshot {

/// The chains that give the least memory, the arena's and the strips', for a little more work. Each percent
/// of work has to save two of memory, and all together may add a fifth.
std::vector<Chain> choose_chains(const Graph& graph, const StripCosts& costs);

}  // namespace sureshot
