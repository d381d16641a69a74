#pragma once

#include "passes/cut_strips.h"
#include "passes/lifetimes.h"
#include "target/target.h"

namespace sureshot {

/// What a machine makes of strips. Work is counted in floating-point operations.
struct StripCosts {
  double launch = 0;           ///< the work that one more launch is worth
  int64_t at_once = 1;         ///< strips that run at the same time, each with memory of its own
  bool holds_weights = false;  ///< a node's weights take up the arena while it runs
  /// If set, work counts the trips to its caches and to memory, and the threads that would stand idle.
  std::optional<Target> cpu;
};

/// A way to run the nodes from the position `first` to `last`: in strips, or whole if they are one node.
struct Stretch {
  int first = 0;
  int last = 0;
  std::vector<int64_t> strip;  ///< empty for a whole node
  int64_t arena_bytes = 0;
  int64_t strip_bytes = 0;  ///< the most that are live within one strip
  double work = 0;

  Chain chain(const Lifetimes& lifetimes) const;
};

/// Each node whole, and then each chain that ends in it with each size of strip worth trying.
std::vector<Stretch> find_chains(const Graph& graph, const Lifetimes& lifetimes, const StripCosts& costs);

}  // namespace sureshot
