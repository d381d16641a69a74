#pragma once

#include <filesystem>
#include <string>

#include "artifact/read.h"

namespace sureshot::project {

struct Options {
  std::filesystem::path folder;
  std::string name;  ///< goes before the names of the C functions; may be empty
};

/// Refuses a name that C would not take, and a folder that holds anything but an earlier export.
void check(const Options& options);

/// Writes an artifact as a CMake project that depends on libc alone, or on the CUDA runtime. Refuses inputs
/// and outputs whose sizes vary, an open plan, a state, random operators, and several GPUs.
void write(const artifact::Artifact& artifact, const Options& options);

}  // namespace sureshot::project
