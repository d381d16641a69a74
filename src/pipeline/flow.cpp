#include "pipeline/flow.h"

#include "support/overloaded.h"

namespace sureshot {

Flow::Flow(const Script& script) : nodes_(dominators_of(script).size()), start_(add_node()) {
  follow_on(start_, script);
}

int Flow::add_node() {
  nodes_.emplace_back();
  return static_cast<int>(nodes_.size()) - 1;
}

int Flow::link(int from, int to) {
  nodes_[from].next.push_back(to);
  nodes_[to].previous.push_back(from);
  return to;
}

int Flow::follow_on(int node, const Script& script) {
  const Overloaded pass{[&](const RunSegment& run) { return link(node, run.segment); },
                        [&](const Requirement&) { return node; },
                        [&](const SetSymbols& set) {
                          const int own = add_node();
                          for (const auto& [symbol, value] : set.values) nodes_[own].symbols.insert(symbol);
                          return link(node, own);
                        },
                        [&](const Branch& branch) {
                          const int end = add_node();
                          link(follow_on(node, branch.then), end);
                          return link(follow_on(node, branch.otherwise), end);
                        },
                        [&](const Repeat& loop) {
                          const int test = link(node, add_node());
                          return link(follow_on(test, loop.body), test);
                        }};
  for (const Statement& statement : script) node = std::visit(pass, statement.what);
  return node;
}

Flow::Nodes Flow::reach(const Nodes& from, std::vector<int> Node::* neighbours, int stop) const {
  Nodes reached;
  for (std::vector<int> pending(from.begin(), from.end()); !pending.empty();) {
    const int node = pending.back();
    pending.pop_back();
    if (node == stop) continue;
    for (const int neighbour : nodes_[node].*neighbours) {
      if (reached.insert(neighbour).second) pending.push_back(neighbour);
    }
  }
  return reached;
}

}  // namespace sureshot
