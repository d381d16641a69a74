#pragma once

#include <cstdint>
#include <string>

/// NVIDIA's compiler as a library. It is opened on first use, needs no GPU, and may be called from many
/// threads.
namespace sureshot::codegen::cuda {

struct Binary {
  std::string cubin;
  std::string ptx;
  int64_t registers = 0;
  int64_t spilled_bytes = 0;  ///< of each thread, in local memory
};

bool has_nvrtc();
/// As the driver counts: 12060 for CUDA 12.6.
int64_t nvrtc_version();

/// Compiles one kernel, after the prelude, for a compute capability such as 90.
Binary compile(const std::string& source, int64_t capability, bool with_headers);

}  // namespace sureshot::codegen::cuda
