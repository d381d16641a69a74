#pragma once

#include <string>
#include <vector>

#include "loop/ir.h"

namespace sureshot::codegen::cuda {

/// Whether a function's threads share nothing beyond their warp, so that blocks of any size can run it.
bool fits_any_block(const loop::Function& function);

/// Independent kernels in one launch. Each part has a range of the blocks, and its own parameters, in order.
struct Pack {
  /// Each has blocks of `threads`, or fits any. Equal ones follow each other, and share their code.
  std::vector<const loop::Function*> parts;
  int64_t threads = 0;

  int64_t blocks() const;
  int64_t shared_bytes() const;
};

std::string source_of(const Pack& pack, const std::string& name);

}  // namespace sureshot::codegen::cuda
