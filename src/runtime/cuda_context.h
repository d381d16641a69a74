#pragma once

#include <memory>
#include <vector>

#include "artifact/read.h"
#include "runtime/context.h"
#include "runtime/cuda/device.h"
#include "runtime/tensor_pool.h"

namespace sureshot::runtime {

/// One variant of an artifact on a GPU: what its contexts share.
struct CudaProgram {
  const cuda::Device& device;
  artifact::Artifact artifact;  ///< led by that variant
  std::vector<cuda::LoadedKernel> kernels;
  cuda::Allocation weights;  ///< unless each run uploads them
  bool overlaps = false;     ///< its launches may, and the driver can put such ones in a graph
};

/// The program outlives it, and so does the pool, from which it takes results that stay on the GPU.
std::unique_ptr<Context> cuda_context(const CudaProgram& program, TensorPool& pool);

}  // namespace sureshot::runtime
