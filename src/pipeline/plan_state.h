#pragma once

#include <vector>

#include "graph/state.h"
#include "support/state_layout.h"

namespace sureshot {

/// How one kept tensor gets its next value.
struct KeptPlan {
  struct Write : Successor {
    bool in_place = false;
    bool only_appends = false;  ///< in place, and no old row changes
    bool is_direct = false;     ///< in place, and the new rows can be computed where they belong
  };

  KeptPorts ports;
  KeptTensor tensor;
  std::vector<Write> writes;
  std::vector<ValueId> variables;  ///< they need no memory, as the writes take the place of their assignments
};

/// An update of some rows is made in place unless something needs the old ones afterwards. `segments` is as
/// `segments_of` gives it.
std::vector<KeptPlan> plan_state(const Graph& graph, std::span<const int> segments);

/// A kept tensor, or its successor, as it lies in the state.
te::Operand kept_operand(const Value& value, const KeptTensor& tensor);

}  // namespace sureshot
