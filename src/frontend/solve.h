#pragma once

#include <string>
#include <vector>

#include "frontend/open_axes.h"
#include "support/script.h"

namespace sureshot::frontend {

struct Solution {
  std::vector<Symbol> symbols;      ///< of the inputs
  std::vector<std::string> faults;  ///< requirements that no size meets, or not all that the user asked for
};

/// Narrows the inputs' symbols, which are the first of `symbols`, to what every run must meet:
///
///     mask == past + new              mask is defined by the others; if by just one, they will be tied
///     channels == 3                   channels is 3
///     1 <= floor(h / 4)               h is 4 or more
///     min(n, 512) == n                n is 512 at most
///     4 * floor(h / 4) == h           h goes in steps of 4
///
/// An open symbol keeps every value at which the tensors fit and are not empty. One with a range from the
/// user may lose some to a step, but keeps its top: if that does not fit, it is a fault. What has no such
/// solution is left for the run to check.
Solution solve(const OpenAxes& axes, std::vector<Symbol> symbols, std::vector<Requirement> requirements);

}  // namespace sureshot::frontend
