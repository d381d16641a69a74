#pragma once

#include "codegen/llvm/arithmetic.h"
#include "target/target.h"

namespace sureshot::codegen {

/// Looks up a vector of uint8 in a table of 256 bytes, with shuffles in place of a load for each lane. Null
/// if the target has no such shuffles for so many lanes.
llvm::Value* emit_lookup(Builder& builder, const Target& target, llvm::Value* table, llvm::Value* indices);

}  // namespace sureshot::codegen
