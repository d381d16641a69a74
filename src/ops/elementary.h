#pragma once

#include "te/expr.h"

/// Elementary functions of float32 and float64. The back ends have the first five for float32; all else is a
/// series in float64, so it is written once.
namespace sureshot::ops::math {

using te::Expr;

Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr erf(const Expr& x);
Expr tanh(const Expr& x);
Expr sigmoid(const Expr& x);
/// `1 - erf(x)`, with the absolute error of `erf`.
Expr erfc(const Expr& x);
/// `log(1 + x)` and `exp(x) - 1`, accurate near 0.
Expr log1p(const Expr& x);
Expr expm1(const Expr& x);

/// These three take any float32, and give NaN for a float64 beyond that range.
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tan(const Expr& x);

Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan(const Expr& x);
Expr sinh(const Expr& x);
Expr cosh(const Expr& x);
Expr asinh(const Expr& x);
Expr acosh(const Expr& x);
Expr atanh(const Expr& x);

/// As in C: exact, and with the sign of `x`.
Expr fmod(const Expr& x, const Expr& y);

}  // namespace sureshot::ops::math
