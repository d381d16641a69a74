#include "codegen/llvm/arithmetic.h"

#include <llvm/IR/PatternMatch.h>

#include <cmath>

#include "support/error.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;
using te::Op;
namespace Intrinsic = llvm::Intrinsic;

/// It saturates, and NaN becomes 0. LLVM's own instruction for that takes a vector's lanes one by one.
Value* emit_truncation(Builder& b, Value* x, llvm::Type* type, bool has_sign) {
  const unsigned bits = type->getScalarSizeInBits();
  const double end = std::ldexp(1.0, static_cast<int>(bits) - (has_sign ? 1 : 0));
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto integer = [&](const llvm::APInt& value) { return llvm::ConstantInt::get(type, value); };
  Value* result = has_sign ? b.CreateFPToSI(x, type) : b.CreateFPToUI(x, type);
  result =
      b.CreateSelect(b.CreateFCmpOGT(x, real(has_sign ? -end : 0)), result,
                     integer(has_sign ? llvm::APInt::getSignedMinValue(bits) : llvm::APInt::getZero(bits)));
  result = b.CreateSelect(
      b.CreateFCmpOLT(x, real(end)), result,
      integer(has_sign ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits)));
  return b.CreateSelect(b.CreateFCmpUNO(x, x), llvm::Constant::getNullValue(type), result);
}

Value* emit_cast(Builder& b, DType from, DType to, Value* x) {
  llvm::Type* type = x->getType()->getWithNewType(type_of(b, to));
  Value* zero = llvm::Constant::getNullValue(x->getType());
  if (to == DType::Bool) return is_float(from) ? b.CreateFCmpUNE(x, zero) : b.CreateICmpNE(x, zero);
  if (is_float(from) && is_float(to)) return b.CreateFPCast(x, type);
  if (is_float(to)) return is_signed(from) ? b.CreateSIToFP(x, type) : b.CreateUIToFP(x, type);
  if (!is_float(from)) return b.CreateIntCast(x, type, is_signed(from));
  return emit_truncation(b, x, type, is_signed(to));
}

bool is_a_number(Value* x) { return llvm::PatternMatch::match(x, llvm::PatternMatch::m_NonNaN()); }

/// The comparison is false for a NaN, so the select alone passes on one in `x`. With a constant for `y`, as
/// in a ReLU, that is all it takes, and it is one instruction. Otherwise a NaN in `y` sets every bit, which
/// is a NaN too.
Value* emit_extreme(Builder& b, Op op, Value* x, Value* y) {
  if (is_a_number(x)) std::swap(x, y);
  Value* result = b.CreateSelect(op == Op::Min ? b.CreateFCmpOLT(y, x) : b.CreateFCmpOGT(y, x), y, x);
  if (is_a_number(y)) return result;
  llvm::Type* bits = x->getType()->getWithNewType(b.getIntNTy(x->getType()->getScalarSizeInBits()));
  return b.CreateBitCast(b.CreateOr(b.CreateBitCast(result, bits), b.CreateSExt(b.CreateFCmpUNO(y, y), bits)),
                         x->getType());
}

Value* emit_real(Builder& b, Op op, Value* x, Value* y) {
  switch (op) {
    case Op::Add: return b.CreateFAdd(x, y);
    case Op::Sub: return b.CreateFSub(x, y);
    case Op::Mul: return b.CreateFMul(x, y);
    case Op::Div: return b.CreateFDiv(x, y);
    case Op::Min:
    case Op::Max: return emit_extreme(b, op, x, y);
    case Op::Neg: return b.CreateFNeg(x);
    case Op::Abs: return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    case Op::Sqrt: return b.CreateUnaryIntrinsic(Intrinsic::sqrt, x);
    case Op::Floor: return b.CreateUnaryIntrinsic(Intrinsic::floor, x);
    case Op::Ceil: return b.CreateUnaryIntrinsic(Intrinsic::ceil, x);
    case Op::Round: return b.CreateUnaryIntrinsic(Intrinsic::roundeven, x);
    case Op::Less: return b.CreateFCmpOLT(x, y);
    case Op::LessEqual: return b.CreateFCmpOLE(x, y);
    case Op::Equal: return b.CreateFCmpOEQ(x, y);
    default: return emit_transcendental(b, op, x);
  }
}

/// The instruction traps on a divisor of 0, and on the least integer over -1, so it never sees either.
Value* emit_division(Builder& b, Op op, bool is_signed, Value* x, Value* y) {
  llvm::Type* type = x->getType();
  Value* zero = llvm::Constant::getNullValue(type);
  Value* by_zero = b.CreateICmpEQ(y, zero);
  Value* by_minus_one = is_signed ? b.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(type)) : by_zero;
  Value* divisor = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), llvm::ConstantInt::get(type, 1), y);
  Value* quotient = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  if (is_signed && op != Op::Div) {
    Value* inexact = b.CreateICmpNE(b.CreateMul(quotient, divisor), x);
    Value* rounded_up = b.CreateAnd(inexact, b.CreateICmpSLT(b.CreateXor(x, divisor), zero));
    quotient = b.CreateSub(quotient, b.CreateZExt(rounded_up, type));
  }
  if (op == Op::Mod) return b.CreateSub(x, b.CreateMul(quotient, divisor));
  return b.CreateSelect(by_zero, zero, b.CreateSelect(by_minus_one, b.CreateNeg(x), quotient));
}

Value* emit_shift(Builder& b, Op op, Value* x, Value* count) {
  llvm::Type* type = x->getType();
  Value* within = b.CreateICmpULT(count, llvm::ConstantInt::get(type, type->getScalarSizeInBits()));
  return b.CreateSelect(within, op == Op::ShiftLeft ? b.CreateShl(x, count) : b.CreateLShr(x, count),
                        llvm::Constant::getNullValue(type));
}

Value* emit_integer(Builder& b, Op op, bool is_signed, Value* x, Value* y) {
  switch (op) {
    case Op::Add: return b.CreateAdd(x, y);
    case Op::Sub: return b.CreateSub(x, y);
    case Op::Mul: return b.CreateMul(x, y);
    case Op::Div:
    case Op::FloorDiv:
    case Op::Mod: return emit_division(b, op, is_signed, x, y);
    case Op::Min: return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x, y);
    case Op::Max: return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x, y);
    case Op::Neg: return b.CreateNeg(x);
    case Op::Abs: return is_signed ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case Op::Less: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::LessEqual: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case Op::Equal: return b.CreateICmpEQ(x, y);
    case Op::And:
    case Op::BitAnd: return b.CreateAnd(x, y);
    case Op::Or:
    case Op::BitOr: return b.CreateOr(x, y);
    case Op::BitXor: return b.CreateXor(x, y);
    case Op::ShiftLeft:
    case Op::ShiftRight: return emit_shift(b, op, x, y);
    case Op::Not: return b.CreateNot(x);
    default: bug("{} has no instruction for integers", name_of(op));
  }
}

}  // namespace

llvm::Type* type_of(Builder& builder, DType type) {
  if (type == DType::F32) return builder.getFloatTy();
  if (type == DType::F64) return builder.getDoubleTy();
  return builder.getIntNTy(type == DType::Bool ? 1 : 8 * size_of(type));
}

Value* emit_constant(Builder& builder, const te::Scalar& value) {
  if (is_half(value.type)) return emit_constant(builder, value.reinterpret(DType::U16));
  llvm::Type* type = type_of(builder, value.type);
  return is_float(value.type) ? llvm::ConstantFP::get(type, value.real)
                              : llvm::ConstantInt::get(type, value.integer, is_signed(value.type));
}

Value* emit_operation(Builder& builder, const te::Expr& node, llvm::ArrayRef<Value*> args) {
  const DType type = node.arg(0).type();
  if (node.op() == Op::Cast) return emit_cast(builder, type, node.type(), args[0]);
  if (node.op() == Op::Reinterpret)
    return builder.CreateBitCast(args[0], args[0]->getType()->getWithNewType(type_of(builder, node.type())));
  if (node.op() == Op::Select) return builder.CreateSelect(args[0], args[1], args[2]);
  CHECK(!is_half(type)) << "halves are only stored: " << to_string(node);
  if (is_float(type)) return emit_real(builder, node.op(), args.front(), args.back());
  // Bools add and subtract as the numbers 0 and 1 do, and any result but 0 is true.
  if (type == DType::Bool && node.op() == Op::Add) return builder.CreateOr(args[0], args[1]);
  return emit_integer(builder, node.op(), is_signed(type), args.front(), args.back());
}

}  // namespace sureshot::codegen
