#include "codegen/llvm/saturate.h"

#include <bit>

#include "te/narrow.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;
using te::Expr;
using te::Op;
namespace Intrinsic = llvm::Intrinsic;

llvm::Type* like(Builder& b, Value* x, DType type) { return x->getType()->getWithNewType(type_of(b, type)); }

/// A NaN becomes `least`.
Value* clamp(Builder& b, Value* x, int64_t least, int64_t most) {
  Value* low = llvm::ConstantFP::get(x->getType(), static_cast<double>(least));
  Value* high = llvm::ConstantFP::get(x->getType(), static_cast<double>(most));
  x = b.CreateSelect(b.CreateFCmpOGT(x, low), x, low);
  return b.CreateSelect(b.CreateFCmpOLT(x, high), x, high);
}

/// Of a signed integer. Even where nothing is out of range, the instructions that saturate are the fastest.
Value* pack(Builder& b, Value* x, DType to) {
  const auto end = [&](const te::Scalar& bound) {
    return llvm::ConstantInt::getSigned(x->getType(), bound.integer);
  };
  Value* above = b.CreateBinaryIntrinsic(Intrinsic::smax, x, end(te::Scalar::lowest(to)));
  return b.CreateTrunc(b.CreateBinaryIntrinsic(Intrinsic::smin, above, end(te::Scalar::highest(to))),
                       like(b, x, to));
}

/// x86 has one instruction for both steps, which LLVM selects only for whole registers.
Value* round_to_int32(Builder& b, const Target& target, Value* x) {
  const uint64_t bits = x->getType()->getPrimitiveSizeInBits();
  if (target.architecture == Architecture::X86_64 && bits >= 128 && std::has_single_bit(bits))
    return b.CreateIntrinsic(Intrinsic::lrint, {like(b, x, DType::I32), x->getType()}, {x});
  return b.CreateFPToSI(b.CreateUnaryIntrinsic(Intrinsic::roundeven, x), like(b, x, DType::I32));
}

/// A float that is known to be a uint8's value, as an int16.
std::optional<Expr> as_zero_point(const Expr& zero) {
  const Expr whole = zero.op() == Op::Const ? Expr(zero.value().cast(DType::U8)) : te::without_cast(zero);
  const bool is_exact = zero.op() != Op::Const || Expr(whole.value().cast(DType::F32)) == zero;
  return is_exact && te::fits(whole, DType::U8) ? std::optional(te::narrowed(whole, DType::I16))
                                                : std::nullopt;
}

}  // namespace

Value* emit_saturating_cast(Builder& builder, const Target& target, const Expr& cast,
                            const std::function<std::vector<Value*>(std::span<const Expr>)>& values_of) {
  const DType to = cast.type();
  const Expr& real = cast.arg(0);

  // Quantising, `uint8(round(x) + zero)`, adds its zero point in 16 bits, where a register holds twice as
  // many.
  const Expr& steps = real.op() == Op::Add ? real.arg(0) : real;
  const auto zero = as_zero_point(real.op() == Op::Add ? real.arg(1) : te::constant(DType::F32, 0));
  if (to == DType::U8 && steps.op() == Op::Round && zero) {
    const std::vector<Value*> args = values_of(std::array{steps.arg(0), *zero});
    Value* whole = round_to_int32(builder, target, clamp(builder, args[0], -UINT8_MAX, UINT8_MAX));
    return pack(builder, builder.CreateAdd(pack(builder, whole, DType::I16), args[1]), to);
  }

  Value* x = values_of({&real, 1}).front();
  if (is_signed(to))
    x = builder.CreateSelect(builder.CreateFCmpORD(x, x), x, llvm::Constant::getNullValue(x->getType()));
  x = clamp(builder, x, te::Scalar::lowest(to).integer, te::Scalar::highest(to).integer);
  Value* whole = builder.CreateFPToSI(x, like(builder, x, DType::I32));
  return pack(builder, size_of(to) == 1 ? pack(builder, whole, DType::I16) : whole, to);
}

}  // namespace sureshot::codegen
