#pragma once

#include "artifact/manifest.h"
#include "driver/dump.h"
#include "driver/select.h"

namespace sureshot {

/// An artifact's code section, and what the manifest says of it.
struct Code {
  std::vector<std::byte> bytes;
  std::vector<int64_t> entries;  ///< of each choice
  std::optional<artifact::CudaCode> cuda;
};

/// Each refuses in a build without LLVM.
Code compile_for_cpu(std::span<const loop::Function> functions, const Target& target);
Code generate_for_cpu(const Selection& selection, const Target& target, const Dump& dump);

/// Compiles with NVRTC, in parallel. A pick that spills registers or exceeds a launch limit gives way to the
/// next best; of several that all spill, the one that spills least stays.
Code generate_for_cuda(Selection& selection, const Gpu& gpu, const Dump& dump);

}  // namespace sureshot
