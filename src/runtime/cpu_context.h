#pragma once

#include <memory>

#include "artifact/read.h"
#include "runtime/context.h"
#include "runtime/core/pool.h"
#include "runtime/pages.h"

namespace sureshot::runtime {

/// An artifact on this CPU: what its contexts share.
struct CpuProgram {
  const artifact::Artifact& artifact;
  int64_t target = 0;  ///< the best of the manifest's that runs here
  Pages code;
  int threads = 1;
  std::unique_ptr<sureshot_pool, decltype(&sureshot_pool_destroy)> pool;
};

/// The program outlives it.
std::unique_ptr<Context> cpu_context(const CpuProgram& program);

[[noreturn]] void refuse_gpu();

}  // namespace sureshot::runtime
