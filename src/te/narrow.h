#pragma once

#include "te/kernel.h"

/// What narrower type an expression's values would fit in, and how to compute it there.
namespace sureshot::te {

/// An interval that holds every value of an integer expression of at most 32 bits.
///
///     int32(x: uint8) - 128  ->  [-128, 127]
Interval range_of(const Expr& integer);

/// The greatest size of a product of two such expressions.
int64_t largest_product(const Expr& a, const Expr& b);

/// Whether `type` is known to hold every value of an expression exactly.
bool fits(const Expr& expr, DType type);

/// `cast(type, expr)` for an expression that fits the type, with as much of its arithmetic as can be done in
/// that type. A vector then holds more of its values.
///
///     int32(x: uint8) - 3  ->  int16(x) - 3
Expr narrowed(const Expr& expr, DType type);

/// The bytes of the widest value that an expression computes, apart from its indices. At least 1.
int64_t widest_in(const Expr& expr);

/// Whether a load takes a byte from a flat operand, at the index that a uint8 gives.
bool is_lookup(const Expr& load);

/// Whether a kernel has numbers of fewer than 32 bits, in memory or as it computes.
bool is_narrow(const Kernel& kernel);

}  // namespace sureshot::te
