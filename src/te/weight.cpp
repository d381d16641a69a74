#include "te/weight.h"

#include <numbers>

namespace sureshot::te {

// exp(x) = 2^n * exp(r), with n = round(x / ln 2).
Expr exp_below_zero(const Expr& x) {
  constexpr int kMantissaBits = 23;
  const auto number = [](double value) { return constant(DType::F32, value); };
  // Adding this rounds to an integer, and leaves the exponent of 2^n in the low bits. For the least x that is
  // 0.
  const Expr shift = number(0x1.8p23 + 127);
  const Expr least = number(-88);
  const Expr clamped = select(x < least, least, x);
  const Expr shifted = clamped * number(std::numbers::log2e) + shift;
  const Expr rest = (shifted - shift) * number(-std::numbers::ln2) + clamped;

  Expr power = number(0.00829022843);  // a minimax fit of the relative error
  for (const double coefficient : {0.0418983884, 0.166676402, 0.499991447, 0.999999702, 1.0})
    power = power * rest + number(coefficient);
  return power * reinterpret(DType::F32, reinterpret(DType::U32, shifted) << kMantissaBits);
}

}  // namespace sureshot::te
