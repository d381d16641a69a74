#pragma once

#include "te/bounds.h"
#include "te/kernel.h"

namespace sureshot::te {

/// Folds constants, brings indices to a canonical sum, and uses the variables' ranges to remove divisions,
/// remainders and conditions:
///
///     (i * 64 + j) // 64  ->  i          for 0 <= j < 64
///     k // 64 * 64 + k % 64  ->  k
///
/// Float arithmetic is never reordered.
Expr simplify(const Expr& expr, const Ranges& ranges);

Program simplify(Program program);

}  // namespace sureshot::te
