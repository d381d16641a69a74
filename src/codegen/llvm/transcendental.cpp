// The coefficients are minimax fits of the relative error over each function's reduced range.

#include <limits>
#include <numbers>
#include <ranges>

#include "codegen/llvm/arithmetic.h"
#include "support/error.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

constexpr float kShift = 0x1.8p23F;  // adding it rounds to an integer, and leaves that in the low bits

// ln 2 in two parts; the first has so few bits that its multiples are exact.
constexpr float kLn2High = 0x1.62ep-1F;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

class Math {
 public:
  Math(Builder& builder, llvm::Type* type)
      : b_(builder), real_(type), integer_(type->getWithNewType(builder.getInt32Ty())) {}

  Value* exp(Value* x) {
    const auto [shifted, power] = reduce(clamp(x, -104, 89), kShift);  // past these it is 0 or infinite

    // 2^n goes in two factors, since it may not be a float by itself.
    Value* whole =
        b_.CreateSub(b_.CreateBitCast(shifted, integer_), b_.CreateBitCast(real(kShift), integer_));
    Value* half = b_.CreateAShr(whole, 1);
    return b_.CreateFMul(b_.CreateFMul(power, two_to(half)), two_to(b_.CreateSub(whole, half)));
  }

  /// With x = 2^n * m and m between sqrt(1/2) and sqrt(2): ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)).
  Value* log(Value* x) {
    Value* bits = b_.CreateBitCast(x, integer_);
    Value* whole =
        b_.CreateAShr(b_.CreateSub(bits, b_.CreateBitCast(real(std::numbers::sqrt2_v<float> / 2), integer_)),
                      kMantissaBits);
    Value* m = b_.CreateBitCast(b_.CreateSub(bits, b_.CreateShl(whole, kMantissaBits)), real_);
    Value* n = b_.CreateSIToFP(whole, real_);
    Value* s = b_.CreateFDiv(b_.CreateFSub(m, real(1)), b_.CreateFAdd(m, real(1)));
    Value* series = polynomial(b_.CreateFMul(s, s), {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9});
    Value* result = fma(n, real(kLn2High), fma(s, series, b_.CreateFMul(n, real(kLn2Low))));

    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, real(kInfinity)), x, result);
    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, real(0)), real(-kInfinity), result);
    return b_.CreateSelect(b_.CreateFCmpULT(x, real(0)), real(std::numeric_limits<float>::quiet_NaN()),
                           result);
  }

  /// Beside 1, 2^n need not be smaller than a float; and where it is infinite, the result is 0.
  Value* sigmoid(Value* x) {
    const auto [shifted, power] = reduce(b_.CreateFNeg(clamp(x, -89, 87)), kShift + kExponentBias);
    Value* scale = b_.CreateBitCast(b_.CreateShl(b_.CreateBitCast(shifted, integer_), kMantissaBits), real_);
    return b_.CreateFDiv(real(1), fma(power, scale, real(1)));
  }

  Value* erf(Value* x) {
    return saturating(
        x, 3.92F, {1.12837911F, 0.190406114F, 0.0527486801F, 0.00376560236F, 0.000284882466F, 2.0500911e-06F},
        {1, 0.502075791F, 0.114108972F, 0.0149691878F, 0.00116253202F, 3.80917409e-05F});
  }

  Value* tanh(Value* x) {
    return saturating(x, 9.01F, {1, 0.13380377F, 0.00349481776F, 2.0596377e-05F, 1.3336976e-08F},
                      {1, 0.467136919F, 0.0258740541F, 0.000328437396F, 7.76933859e-07F});
  }

 private:
  using Coefficients = std::initializer_list<float>;  // from the constant term up

  Value* real(float value) const { return llvm::ConstantFP::get(real_, value); }
  Value* fma(Value* x, Value* y, Value* z) {
    return b_.CreateIntrinsic(Intrinsic::fmuladd, {real_}, {x, y, z});
  }

  /// NaN stays.
  Value* clamp(Value* x, float least, float most) {
    x = b_.CreateSelect(b_.CreateFCmpOGT(real(least), x), real(least), x);
    return b_.CreateSelect(b_.CreateFCmpOLT(real(most), x), real(most), x);
  }

  /// e^x = 2^n * e^r, with n = round(x / ln 2). It gives n + shift, and e^r.
  std::pair<Value*, Value*> reduce(Value* x, float shift) {
    Value* shifted = fma(x, real(std::numbers::log2e_v<float>), real(shift));
    Value* n = b_.CreateFSub(shifted, real(shift));
    Value* r = fma(n, real(-kLn2Low), fma(n, real(-kLn2High), x));
    return {shifted,
            polynomial(r, {1, 1, 0.499999935F, 0.166665207F, 0.0416683875F, 0.0083687106F, 0.00138146108F})};
  }

  Value* two_to(Value* n) {
    return b_.CreateBitCast(
        b_.CreateShl(b_.CreateAdd(n, llvm::ConstantInt::get(integer_, kExponentBias)), kMantissaBits), real_);
  }

  Value* polynomial(Value* x, Coefficients coefficients) {
    Value* sum = nullptr;
    for (const float coefficient : std::views::reverse(coefficients)) {
      sum = sum == nullptr ? real(coefficient) : fma(sum, x, real(coefficient));
    }
    return sum;
  }

  /// An odd function that is x P(x^2) / Q(x^2) up to `limit` and exactly 1 from there. Rounding never takes
  /// it past 1.
  Value* saturating(Value* x, float limit, Coefficients p, Coefficients q) {
    Value* size = b_.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    Value* square = b_.CreateFMul(x, x);
    Value* ratio = b_.CreateFDiv(b_.CreateFMul(size, polynomial(square, p)), polynomial(square, q));
    ratio = b_.CreateSelect(b_.CreateFCmpOLT(real(1), ratio), real(1), ratio);
    return b_.CreateBinaryIntrinsic(Intrinsic::copysign,
                                    b_.CreateSelect(b_.CreateFCmpOGT(size, real(limit)), real(1), ratio), x);
  }

  Builder& b_;
  llvm::Type* real_;
  llvm::Type* integer_;
};

}  // namespace

Value* emit_transcendental(Builder& builder, te::Op op, Value* x) {
  Math math(builder, x->getType());
  switch (op) {
    case te::Op::Exp: return math.exp(x);
    case te::Op::Log: return math.log(x);
    case te::Op::Erf: return math.erf(x);
    case te::Op::Tanh: return math.tanh(x);
    case te::Op::Sigmoid: return math.sigmoid(x);
    default: bug("{} has no instruction for floats", name_of(op));
  }
}

}  // namespace sureshot::codegen
