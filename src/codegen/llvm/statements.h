#pragma once

#include <llvm/IR/Module.h>

#include "loop/ir.h"
#include "target/target.h"

namespace sureshot::codegen {

/// Adds a function with the signature of `sureshot_kernel` to the module.
void emit_function(llvm::Module& module, const loop::Function& function, const std::string& name,
                   const Target& target);

}  // namespace sureshot::codegen
