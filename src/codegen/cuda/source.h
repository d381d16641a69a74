#pragma once

#include <string>
#include <string_view>

#include "loop/ir.h"

namespace sureshot::codegen::cuda {

/// The helpers that come before any kernel's source.
std::string_view prelude();

/// A function as CUDA C++: a device function for one block, and the kernel `name` that calls it.
///
/// The kernel takes a pointer for each of the function's arguments, its workspace and its counters, in the
/// order of its buffers, and last, if it `checks_indices`, one to its status word.
std::string source_of(const loop::Function& function, const std::string& name);

// The parts of that.

struct Parameter {
  std::string type;
  std::string name;
};

std::vector<Parameter> parameters_of(const loop::Function& function);
/// `<name>_block`, which takes the numbers of the block and the thread before the parameters.
std::string block_source_of(const loop::Function& function, const std::string& name);
std::string kernel_source_of(const std::string& name, int64_t threads,
                             const std::vector<Parameter>& parameters, const std::string& body);

/// Whether the source includes the toolkit's headers, for half or for tensor cores.
bool needs_headers(const loop::Function& function);

}  // namespace sureshot::codegen::cuda
