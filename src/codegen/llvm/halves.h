#pragma once

#include "codegen/llvm/arithmetic.h"
#include "target/target.h"

namespace sureshot::codegen {

/// A cast between float32 and a 16-bit float, whose bits are held as an i16: LLVM would call a library for
/// types of its own that the machine lacks. `emit` gives the value of any other expression.
llvm::Value* emit_half_cast(Builder& builder, const Target& target, const te::Expr& cast,
                            llvm::function_ref<llvm::Value*(const te::Expr&)> emit);

}  // namespace sureshot::codegen
