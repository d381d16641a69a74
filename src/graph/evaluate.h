#pragma once

#include <vector>

#include "graph/constant.h"

namespace sureshot {

/// Interprets a node whose inputs are all constants.
Constant evaluate(const Graph& graph, const Node& node);

/// A float32 expression over constant values, at each position of the only axis that it may depend on.
std::vector<float> evaluate_along(const Graph& graph, const Shape& extents, int axis, const te::Expr& expr);

/// Interprets a whole graph, for tests. Inputs and outputs are dense, row-major, and in the ports' order.
std::vector<Bytes> evaluate(const Graph& graph, const std::vector<Bytes>& inputs,
                            std::vector<int64_t> symbols = {});

}  // namespace sureshot
