#pragma once

#include <optional>

#include "graph/graph.h"

/// What the passes that merge products have in common.
namespace sureshot {

/// A sum of products of a tensor and weights, such as a dense layer or a convolution without groups.
struct Product {
  te::Program program;  ///< over values
  te::Expr data;        ///< the load of the tensor, which is the same in every column
  te::Expr weights;     ///< the load of a constant, which is the same in every row
  int column = 0;       ///< the result's axis that the weights vary along

  /// Its term, with one of its loads replaced.
  te::Expr body_with(const te::Expr& load, const te::Expr& replacement) const;
};

std::optional<Product> match_product(const Graph& graph, ValueId id);

/// Makes a node a view: its element at its own axes is that of `whole` at these indices.
void make_view(Graph& graph, ValueId id, ValueId whole, te::Indices at);

/// The sources of all these nodes.
std::vector<std::string> sources_of(const Graph& graph, const std::vector<ValueId>& nodes);

}  // namespace sureshot
