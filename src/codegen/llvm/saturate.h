#pragma once

#include <functional>

#include "codegen/llvm/arithmetic.h"
#include "target/target.h"

namespace sureshot::codegen {

/// A cast from float32 to an integer of 8 or 16 bits. LLVM's own saturating cast goes lane by lane on x86.
/// `values_of` emits parts of the cast's argument, all with the same number of lanes.
llvm::Value* emit_saturating_cast(
    Builder& builder, const Target& target, const te::Expr& cast,
    const std::function<std::vector<llvm::Value*>(std::span<const te::Expr>)>& values_of);

}  // namespace sureshot::codegen
