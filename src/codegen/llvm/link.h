#pragma once

#include <span>
#include <string>

#include "codegen/llvm/codegen.h"

namespace sureshot::codegen {

/// An ELF object that defines one function.
struct Object {
  std::string symbol;
  std::string bytes;
};

/// Joins objects and their constants into one flat image, with lld as a library.
Image link(std::span<const Object> objects);

}  // namespace sureshot::codegen
