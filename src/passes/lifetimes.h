#pragma once

#include "graph/graph.h"

namespace sureshot {

/// What a graph's nodes will take of the arena, foreseen before they have places. It guides choices; the plan
/// does not rest on it. Nodes are counted by their positions in the order of the graph.
struct Lifetimes {
  explicit Lifetimes(const Graph& graph);

  /// The memory of one value, or of a concatenation with all its parts. The caller's takes no bytes.
  struct Block {
    int64_t bytes = 0;
    std::vector<int> writers;  ///< ascending
    std::vector<int> users;    ///< likewise; the writers are among them
  };

  struct Entry {
    ValueId value = 0;
    std::vector<int> producers;     ///< of its inputs
    int last_reader = 0;            ///< past the last node if it is an output
    int block = 0;                  ///< of its result
    std::vector<int> blocks;        ///< all that it uses, each once
    std::vector<int> overwritable;  ///< blocks that its result can take over, if it is their last user
    int64_t bytes_before = 0;       ///< live as it starts
    int64_t bytes_during = 0;
  };

  int size() const { return static_cast<int>(nodes.size()); }
  int64_t peak() const;

  std::vector<Entry> nodes;
  std::vector<Block> blocks;
};

int64_t bytes_of(const Value& value);

}  // namespace sureshot
