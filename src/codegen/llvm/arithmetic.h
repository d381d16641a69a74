#pragma once

#include <llvm/IR/IRBuilder.h>

#include "te/expr.h"

/// The operations of `te` as LLVM instructions, on scalars or on vectors. None calls a library.
namespace sureshot::codegen {

using Builder = llvm::IRBuilder<>;

/// The type in registers, where a bool is one bit, and a 16-bit float is an integer that holds its bits.
llvm::Type* type_of(Builder& builder, DType type);

llvm::Value* emit_constant(Builder& builder, const te::Scalar& value);

/// Any node that only computes, but for a cast of halves. The arguments all have the same number of lanes.
llvm::Value* emit_operation(Builder& builder, const te::Expr& node, llvm::ArrayRef<llvm::Value*> args);

/// Exp, Log, Erf, Tanh or Sigmoid of float32, within a few units in the last place.
llvm::Value* emit_transcendental(Builder& builder, te::Op op, llvm::Value* x);

}  // namespace sureshot::codegen
