#pragma once

#include "graph/builder.h"

namespace sureshot::ops {

/// `base ^ exponent` in the base's type, with the signs and special cases of C's `pow`. The operands
/// broadcast, and their types may differ.
///
/// A small constant exponent becomes multiplications or a square root.
Tensor power(const Tensor& base, const Tensor& exponent);

/// The same of two elements of one type.
te::Expr element_power(const te::Expr& base, const te::Expr& exponent);

}  // namespace sureshot::ops
