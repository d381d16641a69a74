#pragma once

#include <optional>

#include "graph/graph.h"

namespace sureshot {

/// A fused layer that starts with a sum of products, one of whose factors is made of constants alone:
///
///     total = sum over reduced, where inside, of data * weights
///
/// Its other stages are its epilogue. The expressions' loads name values of the graph.
struct WeightedSum {
  Value value;
  te::Program program;
  te::Expr inside = te::boolean(true);
  te::Expr data;
  te::Expr weights;

  const te::Stage& sum() const { return program.stages.front(); }
  const std::vector<std::string>& sources() const { return value.node()->sources; }
  /// Whether an expression depends on a reduced axis.
  bool runs_along_sum(const te::Expr& expr) const;
  /// The result's axes that an expression depends on, outermost in memory first.
  std::vector<int> axes_of(const te::Expr& expr) const;
  /// The symbols' values, if it is a matrix product that runs are likely to give a single row, as a decoder's
  /// do. A length is often 1, but several sizes that are usually large, such as an image's sides, are not.
  std::optional<std::vector<int64_t>> sizes_for_one_row(std::span<const Symbol> symbols) const;
  /// A term that counts only where it is not padding.
  te::Expr padded(const te::Expr& term) const;

  /// The value with a sum of another term. `finish` makes the old total out of the new one.
  Value with_term(const te::Expr& term, const std::function<te::Expr(const te::Expr& total)>& finish) const;
};

/// Only if it is a contraction, so not for a depthwise layer.
std::optional<WeightedSum> match_weighted_sum(const Graph& graph, const Value& value);

}  // namespace sureshot
