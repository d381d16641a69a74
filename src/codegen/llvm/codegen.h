#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "loop/ir.h"
#include "target/target.h"

namespace sureshot::codegen {

/// Machine code that runs at any page-aligned address: it needs no relocation and imports nothing.
struct Image {
  std::vector<std::byte> code;
  std::vector<int64_t> entries;  ///< the offset of each function
};

/// Compiles in parallel, and links in this process. Each function gets the signature of `sureshot_kernel`.
Image compile(std::span<const loop::Function> functions, const Target& target);

std::string llvm_ir_of(const loop::Function& function, const Target& target);
std::string assembly_of(const loop::Function& function, const Target& target);

}  // namespace sureshot::codegen
