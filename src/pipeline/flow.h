#pragma once

#include <set>
#include <vector>

#include "support/script.h"

namespace sureshot {

/// The ways that a run can take through a script. The first nodes are its segments; the others are its start,
/// its tests, and the statements that set symbols.
class Flow {
 public:
  using Nodes = std::set<int>;

  explicit Flow(const Script& script);

  int start() const { return start_; }
  /// By the script itself; what kernels set is not known here.
  const std::set<int>& symbols_set_by(int node) const { return nodes_[node].symbols; }

  /// The nodes that a run may pass before it comes to one of these, back to the last time it passed `stop`,
  /// which is included.
  Nodes before(const Nodes& ends, int stop = -1) const { return reach(ends, &Node::previous, stop); }
  /// Those that it may pass after one of these.
  Nodes after(const Nodes& starts) const { return reach(starts, &Node::next, -1); }

 private:
  struct Node {
    std::vector<int> previous;
    std::vector<int> next;
    std::set<int> symbols;
  };

  int add_node();
  int link(int from, int to);
  /// Returns the last node.
  int follow_on(int node, const Script& script);
  Nodes reach(const Nodes& from, std::vector<int> Node::* neighbours, int stop) const;

  std::vector<Node> nodes_;
  int start_;
};

}  // namespace sureshot
