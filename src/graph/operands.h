#pragma once

#include "graph/graph.h"

namespace sureshot {

/// A node's program with each load naming a value of the graph instead of an operand. In this form the
/// expressions of different nodes can be mixed.
te::Program program_over_values(const Node& node);

/// The reverse: numbers the values that a program loads, in order of first use.
Node node_over_operands(te::Program program, std::vector<std::string> sources);

/// Rewrites the loads in every stage.
te::Program rewrite_loads(te::Program program, const std::function<te::Expr(const te::Expr& load)>& rule);

}  // namespace sureshot
