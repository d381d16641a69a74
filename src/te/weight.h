#pragma once

#include "te/expr.h"

namespace sureshot::te {

/// exp(x) for an `x` that is at most 0, as a score less its peak is, in half the instructions that any `x`
/// takes. It errs no more than by 3e-7 and a rounding of `x`, but what is below the least normal float32 may
/// become 0. NaN stays.
Expr exp_below_zero(const Expr& x);

}  // namespace sureshot::te
