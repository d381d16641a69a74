#pragma once

#include <functional>

#include "graph/graph.h"

/// What the passes that store values in 16 bits have in common.
namespace sureshot {

/// The float32 constants that are factors in a sum, or tables that the data indexes, and have more than one
/// axis.
std::vector<bool> find_weights(const Graph& graph);

/// Whether a float32 constant's largest element neither overflows nor loses its digits in a 16-bit float.
bool fits_half(const Value& constant, DType half);

/// Whether a 16-bit float holds each element of a float32 constant exactly.
bool is_exact_in(const Value& constant, DType half);

bool has_expression(const Node& node, const std::function<bool(const te::Expr&)>& matches);

/// A softmax's scores may be masked all along a row, and what becomes an integer has to be exact.
bool needs_exact_operands(const Node& node);

/// Makes each node widen what it loads from float32 values that have since been given a 16-bit type.
void widen_loads(Graph& graph);

}  // namespace sureshot
