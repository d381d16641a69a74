#pragma once

#include "te/expr.h"

/// The casts between float32 and the 16-bit floats, spelled out in integer arithmetic for machines that have
/// no instruction for them. They are right even where denormal floats count as zero.
namespace sureshot::te {

/// `cast(F32, half)`
Expr widen_by_bits(const Expr& half);

/// The uint16 that holds `cast(half, x)` of a float32. Ties go to even, and what is too large to infinity.
Expr round_to_bits(DType half, const Expr& x);

}  // namespace sureshot::te
