#pragma once

#include "graph/graph.h"

namespace sureshot {

/// Knows which floats of a graph can only be whole numbers, as those of a quantised product are. Floats add
/// and multiply such numbers exactly, and models rely on that, so no pass may rewrite them in a way that
/// rounds.
///
/// It describes the values that the graph has when it is made.
class WholeNumbers {
 public:
  explicit WholeNumbers(const Graph& graph);

  /// Whether all of a computed value's elements are whole.
  bool is_whole(ValueId id) const { return id < is_whole_.size() && is_whole_[id]; }
  /// Whether a computed value starts with a sum of whole numbers, whatever its epilogue makes of that.
  bool has_exact_sum(ValueId id) const { return id < has_exact_sum_.size() && has_exact_sum_[id]; }

 private:
  void judge_nodes(const Graph& graph);

  std::vector<bool> is_whole_;
  std::vector<bool> has_exact_sum_;
};

}  // namespace sureshot
