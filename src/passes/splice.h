#pragma once

#include <optional>

#include "graph/graph.h"

/// The two ways of making one node out of a reader and the node that computes one of its inputs. Whether
/// that pays is for the passes to decide.
namespace sureshot {

/// Whether a node has one stage, which reduces nothing.
bool is_map(const Node& node);
/// Whether it is within the bounds on one kernel, which keep its code small and every recursion over it
/// shallow.
bool is_small(const Node& node);

/// Computes the producer's one stage, which reduces nothing, wherever the reader loads it.
Node inline_into(const Node& reader, ValueId input, const Node& producer);

/// Puts the producer's stages before the reader's, recast in the reader's axes, so that all share one loop
/// nest. The reader loads `input` at the one index `at`. The producer's reductions run over the reader's
/// axes `over`, or over new axes if there are none.
Node prepend_stages(const Node& reader, ValueId input, const Node& producer, const te::Indices& at,
                    const std::vector<int>& over);

}  // namespace sureshot
