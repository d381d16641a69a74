#pragma once

#include <map>
#include <span>

#include "graph/graph.h"

namespace sureshot {

/// Of each variable, the bytes that suffice for any assignment to it, in the symbols of that moment. Its own
/// shape will not do, since a symbol in that gets its new value only after the assignment.
std::map<ValueId, Dim> bytes_of_variables(const Graph& graph);

/// Whether the value that a port assigns can be computed in its variable's place: nothing needs the
/// variable's old contents by then, nor the value once the variable has changed again. `nodes` are those of
/// the port's segment.
bool can_compute_in_variable(const Graph& graph, std::span<const int> segments,
                             std::span<const ValueId> nodes, const Port& port);

}  // namespace sureshot
