#pragma once

#include "codegen/llvm/arithmetic.h"
#include "target/target.h"

namespace sureshot::codegen {

/// A `Dot`, by the target's instruction for it or else in a portable form. Each factor is a vector with all
/// the steps of the first lane, then those of the second, and so on.
llvm::Value* emit_dot(Builder& builder, const Target& target, const te::Expr& dot, llvm::Value* total,
                      llvm::Value* left, llvm::Value* right);

}  // namespace sureshot::codegen
