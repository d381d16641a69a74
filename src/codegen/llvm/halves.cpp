#include "codegen/llvm/halves.h"

#include <algorithm>

#include "support/error.h"
#include "te/halves.h"

namespace sureshot::codegen {
namespace {

bool has_instructions(const Target& target, DType half) {
  return half == DType::F16 &&
         (target.architecture == Architecture::AArch64 || std::ranges::count(target.features, "f16c") > 0);
}

}  // namespace

llvm::Value* emit_half_cast(Builder& builder, const Target& target, const te::Expr& cast,
                            llvm::function_ref<llvm::Value*(const te::Expr&)> emit) {
  const te::Expr& from = cast.arg(0);
  const bool widens = cast.type() == DType::F32;
  CHECK(widens || from.type() == DType::F32)
      << "halves convert from and to float32 alone: " << to_string(cast);
  if (!has_instructions(target, widens ? from.type() : cast.type()))
    return emit(widens ? te::widen_by_bits(from) : te::round_to_bits(cast.type(), from));

  llvm::Value* x = emit(from);
  llvm::Type* half = x->getType()->getWithNewType(builder.getHalfTy());
  llvm::Type* result = half->getWithNewType(type_of(builder, cast.type()));
  return widens ? builder.CreateFPExt(builder.CreateBitCast(x, half), result)
                : builder.CreateBitCast(builder.CreateFPTrunc(x, half), result);
}

}  // namespace sureshot::codegen
