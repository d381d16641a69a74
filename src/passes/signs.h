#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Of each value, whether it is known that none of its elements is below 0, as after a ReLU.
std::vector<bool> find_never_negative(const Graph& graph);

/// Likewise for an expression whose loads name values, given that answer for the values.
bool is_never_negative(const te::Expr& expr, const std::vector<bool>& values);

}  // namespace sureshot
