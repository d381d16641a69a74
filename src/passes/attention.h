#pragma once

#include <array>
#include <map>

#include "graph/graph.h"

namespace sureshot {

/// Makes one node of attention's three: the scores, their softmax, and its product with the values.
class AttentionMerger {
 public:
  struct Merged {
    Value result;
    std::array<ValueId, 3> parts;
  };

  /// With `queries_innermost`, a mask that is read often is first copied into that order.
  AttentionMerger(Graph& graph, bool queries_innermost)
      : graph_(graph), readers_(count_readers(graph)), queries_innermost_(queries_innermost) {}

  /// What could take the place of a node, if it is the last of the three.
  std::optional<Merged> merge(ValueId id);

 private:
  std::optional<ValueId> own_input(ValueId reader, te::Reducer reducer) const;
  te::Expr with_queries_innermost(const te::Expr& load, const te::Program& program, int query, int key);

  Graph& graph_;
  std::vector<int> readers_;
  bool queries_innermost_;
  std::map<std::pair<ValueId, int>, ValueId> copies_;  // by the original and its axis of queries
};

}  // namespace sureshot
