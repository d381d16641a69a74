#pragma once

#include <llvm/IR/Module.h>

#include "loop/ir.h"
#include "target/target.h"

namespace sureshot::codegen {

/// Adds a function with the signature of `sureshot_kernel` to the module.
void emit_function(llvm::Module& module, const loop::Function& function, const std::string& name,
                   const Target& target);

/// That of a function, by its place among those that are linked together.
std::string symbol_of(size_t function);

}  // namespace sureshot::codegen
