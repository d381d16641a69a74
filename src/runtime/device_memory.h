#pragma once

#include <bit>
#include <memory>

#include "runtime/allocator.h"
#include "runtime/cuda/stream.h"
#include "runtime/state_memory.h"
#include "runtime/tensor_pool.h"

/// Memory on a GPU whose size a run decides. The device outlives it all. A full GPU refuses to load a model,
/// but here it is the sizes that are too large for it, so these fail for lack of memory.
namespace sureshot::runtime {

inline cuda::DevicePointer on_device(const void* data) { return std::bit_cast<cuda::DevicePointer>(data); }

/// For the buffers of a context that works on this stream.
Allocator device_allocator(const cuda::Device& device, std::shared_ptr<const cuda::Stream> stream);

/// For states, by way of this stream.
std::unique_ptr<StateMemory> device_state_memory(const cuda::Device& device,
                                                 std::shared_ptr<const cuda::Stream> stream);

/// For a result that stays on the GPU.
std::shared_ptr<void> allocate_from(TensorPool& pool, int64_t bytes, std::string_view purpose);

}  // namespace sureshot::runtime
