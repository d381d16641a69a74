#pragma once

#include <optional>

#include "graph/graph.h"

namespace sureshot {

/// The formula for a constant's elements, in the variables of its axes, if it is one of those that masks are
/// made of: a single number, integers in equal steps, or a matrix with one number on each side of a diagonal.
///
///     [[1, 0, 0], [1, 1, 0], [1, 1, 1]]  ->  select(j - i <= 0, 1, 0)
std::optional<te::Expr> formula_of_table(const Value& constant);

}  // namespace sureshot
