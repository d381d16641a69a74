#pragma once

#include <set>
#include <string>

#include "graph/builder.h"

/// What to tell a user whose model needs something to be known when compiling.
namespace sureshot::frontend {

/// How to make constants of a graph's symbols, as the end of a refusal: "; add --dim seq=N, with …".
std::string how_to_fix(const Graph& graph, const std::set<int>& symbols);

/// Refuses a tensor whose elements only a run can tell, with the flags that would make them known. `what`
/// names it.
[[noreturn]] void refuse_unknown(const Tensor& tensor, std::string_view what);

}  // namespace sureshot::frontend
