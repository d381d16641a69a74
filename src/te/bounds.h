#pragma once

#include <map>
#include <optional>

#include "te/expr.h"

namespace sureshot::te {

/// The values that each variable takes. One that is missing may take any.
struct Ranges : std::map<int, Interval> {
  using map::map;

  std::map<int, Expr> ends;  ///< formulas of symbols that some of the variables stay below
};

/// Variable i runs over `extents[i]` values, from zero.
Ranges ranges_of(const Shape& extents);

/// An interval that holds every value of an index. Where there is one, no step of the index overflows.
std::optional<Interval> bounds_of(const Expr& index, const Ranges& ranges);

/// Likewise, but it knows that `i < seq` where `seq` is the end of `i`, so it is tighter, and slower.
std::optional<Interval> symbolic_bounds_of(const Expr& index, const Ranges& ranges);

}  // namespace sureshot::te
