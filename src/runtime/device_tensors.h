#pragma once

#include <span>
#include <vector>

#include "artifact/device_layout.h"
#include "runtime/cuda/stream.h"
#include "runtime/growing_buffer.h"
#include "runtime/tensor_pool.h"
#include "runtime/tensors.h"

namespace sureshot::runtime {

/// Where the kernels find a run's inputs, or its outputs. A tensor that lies on the GPU already is used
/// there. Any other has a copy: in the context's one allocation, or in a growing buffer if its size is open.
class DeviceTensors {
 public:
  /// `role` is "input" or "output". `offsets` lead from `memory` to the copies that are not open.
  DeviceTensors(std::string_view role, std::span<const artifact::Tensor> tensors, cuda::DevicePointer memory,
                std::span<const int64_t> offsets, KeptBuffers& buffers);

  std::span<const cuda::DevicePointer> addresses() const { return addresses_; }

  /// As a run begins.
  void place(std::span<const Binding> bindings, std::span<const sureshot_tensor> tensors);
  /// For an output whose size the run decides.
  void grow(size_t index, int64_t bytes);

  void copy_in(const cuda::Stream& stream, std::span<const Binding> bindings,
               std::span<const sureshot_tensor> tensors) const;
  /// It first allocates the outputs that have no data.
  void copy_out(const cuda::Stream& stream, TensorPool& pool, std::span<Binding> bindings,
                std::span<const sureshot_tensor> tensors);

 private:
  struct Copy {
    cuda::DevicePointer fixed = 0;
    GrowingBuffer* growing = nullptr;
    bool is_used = true;
  };

  std::vector<Copy> copies_;
  std::vector<cuda::DevicePointer> addresses_;
};

/// Gives memory to the results that are wanted on the GPU, before the run, so that kernels write them there.
void allocate_on_gpu(TensorPool& pool, std::span<Binding> outputs, std::span<const sureshot_tensor> tensors);

}  // namespace sureshot::runtime
