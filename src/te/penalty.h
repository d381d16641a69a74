#pragma once

#include <optional>

#include "te/expr.h"

/// What the constants of a mask do to an attention's score, whatever the data in it.
namespace sureshot::te {

/// The lowest float16, with which models of that type mask. A milder penalty may be a bias.
constexpr double kMildestPenalty = -65504;

/// The amount by which a score is surely lowered, if that is `kMildestPenalty` or more severe. All that
/// depends on data counts as one term beside it, which is taken to be finite.
///
///     s * 0.125 + select(padded, lowest, -inf)  ->  lowest
std::optional<double> penalty_of(const Expr& score);

/// Drops the terms of a score that are 0 whichever way their conditions go.
///
///     s + select(above, lowest, 0) * 0  ->  s
Expr without_zero_terms(const Expr& score);

}  // namespace sureshot::te
