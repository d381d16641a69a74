#pragma once

#include <functional>

#include "graph/graph.h"

namespace sureshot {

/// A small tensor's elements in row-major order, as expressions over symbols and constants.
using Formulas = std::vector<te::Expr>;

constexpr int64_t kMostFormulas = 256;

/// Works out a node of one stage, given its operands' elements. Nothing if an element stays more than a
/// formula.
std::optional<Formulas> evaluate_formulas(const Graph& graph, const Node& node,
                                          std::span<const Formulas> operands);

/// The one of them at a position that may be known only when running.
te::Expr formula_at(std::span<const te::Expr> formulas, const te::Expr& position);

}  // namespace sureshot
