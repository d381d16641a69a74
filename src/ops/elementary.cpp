#include "ops/elementary.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace sureshot::ops::math {
namespace {

using te::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMantissaBits = 52;
constexpr int kExponentBias = 1023;

// ln 2 in two parts; the first has so few bits that its multiples are exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

Expr real(double value) { return te::constant(DType::F64, value); }
Expr wide(const Expr& x) { return te::cast(DType::F64, x); }
Expr nan() { return real(std::numeric_limits<double>::quiet_NaN()); }
Expr bits_of(const Expr& x) { return te::reinterpret(DType::I64, x); }
Expr from_bits(const Expr& bits) { return te::reinterpret(DType::F64, bits); }

/// `size`, negated if `x` has its sign bit set, in the type of `x`.
Expr signed_as(const Expr& x, const Expr& size) {
  if (size.type() == DType::F32) {
    const Expr sign = te::reinterpret(DType::I32, x) & te::constant(DType::I32, INT32_MIN);
    return te::reinterpret(DType::F32, te::reinterpret(DType::I32, size) ^ sign);
  }
  return te::cast(x.type(), from_bits(bits_of(size) ^ (bits_of(wide(x)) & INT64_MIN)));
}

/// The first 26 bits of a number. The rest has at most 27.
Expr head_of(const Expr& x) { return from_bits(bits_of(x) & -(int64_t{1} << 27)); }

/// `1 + c1 x + c2 x^2 + ...`, where `ratio(k)` is that of c(k) to c(k - 1).
Expr series(const Expr& x, int terms, double (*ratio)(double k)) {
  const auto real = [&](double value) { return te::constant(x.type(), value); };
  std::vector<double> coefficients{1};
  for (int k = 1; k < terms; ++k) coefficients.push_back(coefficients.back() * ratio(k));
  Expr sum = real(coefficients.back());
  for (int k = terms - 2; k >= 0; --k) sum = sum * x + real(coefficients[k]);
  return sum;
}

/// `1 + x / 3 + x^2 / 5 + ...`, for x up to 0.04 in size.
Expr odd_series(const Expr& x) {
  return series(x, 12, [](double k) { return (2 * k - 1) / (2 * k + 1); });
}

Expr fraction(const Expr& x) { return x - round(x); }

/// An angle in turns, from -1/2 to 1/2. It is multiplied by 1 / 2π in pieces so short that each product is
/// exact, so that the whole turns drop out however many they are.
Expr turns_of_any(const Expr& angle) {
  constexpr std::array kPieces{0xa2f983,  0x1b93910, 0x1529fc2, 0x1d5f47d,
                               0x134ddc0, 0x36d8a56, 0x193c439, 0x107f94};
  const Expr x = wide(angle);
  const std::vector<Expr> parts =
      angle.type() == DType::F32 ? std::vector{x} : std::vector{head_of(x), x - head_of(x)};
  Expr sum = real(0);
  for (int i = 0; i < kPieces.size(); ++i) {
    for (const Expr& part : parts)
      sum = fraction(sum + fraction(part * real(std::ldexp(kPieces[i], -26 * (i + 1)))));
  }
  return select(abs(x) <= real(0x1p128), sum, nan());
}

/// Likewise. Nearly every float32 angle is small enough for two pieces, of which only the first is exact.
Expr turns_of(const Expr& angle) {
  constexpr double kFirst = 0xa2f983p-26;
  constexpr double kRest = 0x1.b9391054a7f0ap-28;
  if (angle.type() != DType::F32) return turns_of_any(angle);
  const Expr x = wide(angle);
  return guard(abs(angle) < te::constant(DType::F32, 0x1p20),
               fraction(fraction(x * real(kFirst)) + x * real(kRest)), turns_of_any(angle));
}

/// For -1/4 to 1/4 of a turn.
Expr sine_of_turns(const Expr& turns, DType type) {
  const Expr x = te::cast(type, turns * real(2 * std::numbers::pi));
  const Expr square = x * x;
  const Expr rest =
      series(square, type == DType::F32 ? 6 : 10, [](double k) { return -1 / ((2 * k + 2) * (2 * k + 3)); });
  return clamp(x + x * square * te::constant(type, -1.0 / 6) * rest, te::constant(type, -1),
               te::constant(type, 1));
}

Expr sine(const Expr& turns, DType type) {
  return sine_of_turns(signed_as(turns, min(abs(turns), real(0.5) - abs(turns))), type);
}
Expr cosine(const Expr& turns, DType type) { return sine_of_turns(real(0.25) - abs(turns), type); }

/// In float32, for a number that is not negative. The angle is brought within π/8 of 0, π/4 or π/2.
Expr short_atan(const Expr& size) {
  const auto like = [](double value) { return te::constant(DType::F32, value); };
  const Expr is_large = size > like(std::numbers::sqrt2 + 1);
  const Expr is_small = size < like(std::numbers::sqrt2 - 1);
  const auto by_size = [&](const Expr& small, const Expr& middle, const Expr& large) {
    return select(is_large, large, select(is_small, small, middle));
  };
  const Expr t = by_size(size, size - like(1), like(-1)) / by_size(like(1), size + like(1), size);
  return by_size(like(0), like(std::numbers::pi / 4), like(std::numbers::pi / 2)) +
         t * series(-(t * t), 9, [](double k) { return (2 * k - 1) / (2 * k + 1); });
}

/// `log(2 x)` where `x` is so large that its square may overflow, and else `log(1 + small)`.
Expr area(const Expr& x, const Expr& small) {
  const Expr is_large = x > real(0x1p28);
  return log1p(select(is_large, x - real(1), small)) + select(is_large, real(std::numbers::ln2), real(0));
}

}  // namespace

/// e^x = 2^n * e^r, with n = round(x / ln 2).
Expr exp(const Expr& x) {
  if (x.type() == DType::F32) return te::apply(Op::Exp, {x});
  const Expr within = clamp(x, real(-746), real(710));
  const Expr n = round(within * real(std::numbers::log2e));
  const Expr power =
      series(within - n * real(kLn2High) - n * real(kLn2Low), 14, [](double k) { return 1 / k; });
  // 2^n goes in two factors, since it may not be a double by itself.
  const auto two_to = [](const Expr& k) {
    return from_bits((te::cast(DType::I64, k) + kExponentBias) << kMantissaBits);
  };
  const Expr half = floor(n * real(0.5));
  return power * two_to(half) * two_to(n - half);
}

/// With x = 2^n * m and m between sqrt(1/2) and sqrt(2): ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)).
Expr log(const Expr& x) {
  if (x.type() == DType::F32) return te::apply(Op::Log, {x});
  const Expr is_denormal = x < real(std::numeric_limits<double>::min());
  const Expr bits = bits_of(select(is_denormal, x * real(0x1p64), x));
  const int64_t bias = std::bit_cast<int64_t>(1.0) - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  const Expr exponent = ((bits + bias) >> kMantissaBits) - kExponentBias;
  const Expr m = from_bits(bits - (exponent << kMantissaBits));
  const Expr n = wide(exponent) - select(is_denormal, real(64), real(0));
  const Expr s = (m - real(1)) / (m + real(1));
  const Expr result = n * real(kLn2High) + (real(2) * s * odd_series(s * s) + n * real(kLn2Low));
  return select(x > real(0), select(x < real(kInfinity), result, x),
                select(equal(x, real(0)), real(-kInfinity), nan()));
}

/// All terms of this series are positive, so none cancel. From 6 on the result is 1.
Expr erf(const Expr& x) {
  if (x.type() == DType::F32) return te::apply(Op::Erf, {x});
  const Expr size = min(abs(x), real(6));
  const Expr sum = series(size * size, 100, [](double k) { return 2 / (2 * k + 1); });
  const Expr result = real(2 * std::numbers::inv_sqrtpi) * size * exp(-(size * size)) * sum;
  return signed_as(x, select(size >= real(6), real(1), min(result, real(1))));
}

Expr erfc(const Expr& x) { return te::constant(x.type(), 1) - erf(x); }

Expr tanh(const Expr& x) {
  if (x.type() == DType::F32) return te::apply(Op::Tanh, {x});
  const Expr growth = expm1(real(2) * min(abs(x), real(20)));
  return signed_as(x, growth / (growth + real(2)));
}

Expr sigmoid(const Expr& x) {
  return x.type() == DType::F32 ? te::apply(Op::Sigmoid, {x}) : real(1) / (real(1) + exp(-x));
}

/// The quotient makes up for what the sum lost to rounding.
Expr log1p(const Expr& x) {
  const Expr one = te::constant(x.type(), 1);
  const Expr sum = one + x;
  return select(equal(sum, one) || x >= te::constant(x.type(), kInfinity), x, log(sum) * (x / (sum - one)));
}

Expr expm1(const Expr& x) {
  const auto like = [&](double value) { return te::constant(x.type(), value); };
  const Expr near = te::cast(x.type(), wide(x) * series(wide(x), 16, [](double k) { return 1 / (k + 1); }));
  return select(abs(x) < like(0.5), near, exp(x) - like(1));
}

Expr sin(const Expr& x) { return sine(turns_of(x), x.type()); }
Expr cos(const Expr& x) { return cosine(turns_of(x), x.type()); }
Expr tan(const Expr& x) { return sin(x) / cos(x); }

Expr asin(const Expr& x) {
  const Expr one = te::constant(x.type(), 1);
  return atan(x / sqrt((one - x) * (one + x)));
}

Expr acos(const Expr& x) {
  const Expr one = te::constant(x.type(), 1);
  return te::constant(x.type(), 2) * atan(sqrt((one - x) / (one + x)));
}

/// The angle is brought below π/4, and halved twice.
Expr atan(const Expr& x) {
  if (x.type() == DType::F32) return signed_as(x, short_atan(abs(x)));
  const Expr size = abs(wide(x));
  Expr t = min(size, real(1) / size);
  for (int i = 0; i < 2; ++i) t = t / (real(1) + sqrt(real(1) + t * t));
  const Expr angle = real(4) * t * odd_series(-(t * t));
  return signed_as(x, select(size > real(1), real(std::numbers::pi / 2) - angle, angle));
}

Expr sinh(const Expr& x) {
  const Expr size = abs(wide(x));
  const Expr growth = expm1(size * real(0.5));  // of half the argument, which does not overflow early
  const Expr root = growth + real(1);
  const Expr half = select(size < real(1), growth + growth / root, root - real(1) / root) * real(0.5);
  return signed_as(x, half * (root + real(1) / root));
}

Expr cosh(const Expr& x) {
  const Expr root = exp(abs(wide(x)) * real(0.5));
  return te::cast(x.type(), root * real(0.5) * root + real(0.5) / (root * root));
}

Expr asinh(const Expr& x) {
  const Expr size = abs(wide(x));
  return signed_as(x, area(size, size + size * size / (real(1) + sqrt(real(1) + size * size))));
}

Expr acosh(const Expr& x) {
  const Expr excess = wide(x) - real(1);
  return te::cast(x.type(), area(wide(x), excess + sqrt(excess) * sqrt(excess + real(2))));
}

Expr atanh(const Expr& x) {
  const Expr size = abs(wide(x));
  return signed_as(x, real(0.5) * log1p(real(2) * size / (real(1) - size)));
}

/// Long division with digits of 25 bits, over the type's whole range. Every step is exact.
Expr fmod(const Expr& x, const Expr& y) {
  std::vector<Expr> multiples{abs(wide(y))};
  while (multiples.size() < (x.type() == DType::F32 ? 12 : 84))
    multiples.push_back(multiples.back() * real(0x1p25));
  Expr rest = abs(wide(x));
  for (; !multiples.empty(); multiples.pop_back()) {
    const Expr& multiple = multiples.back();
    const Expr digit = floor(rest / multiple);  // one too large if the quotient was rounded up
    const Expr less = rest - digit * head_of(multiple) - digit * (multiple - head_of(multiple));
    rest = select(rest < multiple, rest, select(less < real(0), less + multiple, less));
  }
  return signed_as(x, rest);
}

}  // namespace sureshot::ops::math
