#pragma once

#include "te/bounds.h"
#include "te/kernel.h"

namespace sureshot::te {

/// A load, and the conditions of the guards under which it is computed.
struct Access {
  Expr load;
  std::vector<Expr> conditions;
};

/// A load that is computed under several sets of conditions is listed for each.
std::vector<Access> accesses_of(const Program& program);

/// As `bounds_of`, where all the conditions hold. Nothing if they are seen never to.
///
///     i + k - 1, where 0 <= i + k - 1 && i + k - 1 < 56  ->  [0, 55]
std::optional<Interval> bounds_where(const Expr& index, std::span<const Expr> conditions,
                                     const Ranges& ranges);

}  // namespace sureshot::te
