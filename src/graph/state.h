#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"

/// What a graph does to the tensors of its state.
namespace sureshot {

/// The positions of a kept tensor's two ports.
struct KeptPorts {
  int input = 0;
  int output = 0;
};

std::vector<KeptPorts> kept_ports(const Graph& graph);

/// A concatenation that begins with a tensor's own rows, and perhaps ends with them, each where it was:
///
///     join(cache[:begin], new parts..., cache[end:])
struct RowUpdate {
  int axis = 0;
  Dim begin;
  Dim end;
  std::vector<ValueId> own_parts;
};

/// One of the values that may become a kept tensor's next.
struct Successor {
  ValueId value = 0;
  int segment = 0;  ///< by whose end a run has decided for it
  std::optional<RowUpdate> update;
  bool changes_nothing = false;  ///< it is the tensor itself, or has no elements
};

/// There is one successor for each way through the branches that only pass it on to the output.
struct Succession {
  std::vector<Successor> successors;
  std::vector<ValueId> variables;  ///< the results of those branches
  /// Runs keep it, or most of it; one that writes it anew does not read the state for that.
  bool is_cache = false;
};

/// `readers` is as `count_readers` gives it.
Succession succession_of(const Graph& graph, std::span<const int> readers, const KeptPorts& ports);

}  // namespace sureshot
