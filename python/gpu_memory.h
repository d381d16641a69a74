#pragma once

#include "dlpack.h"

/// Tensors on the first GPU that belong to no model, as ONNX Runtime's `OrtValue` needs them.
namespace sureshot::gpu_memory {

/// Over the caller's memory, or over new memory if there is no address.
dlpack::GpuTensor tensor_at(std::optional<uintptr_t> address, const std::string& dtype,
                            const std::vector<int64_t>& shape);

/// Each is a `GpuTensor` or a contiguous array, but not both are arrays. It follows the work on CUDA's
/// default stream, and has ended when it returns.
void copy(const pybind11::object& to, const pybind11::object& from);

}  // namespace sureshot::gpu_memory
