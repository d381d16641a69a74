#include "gpu_memory.h"

#include <bit>

#include "gil.h"
#include "runtime/cuda/stream.h"
#include "support/arithmetic.h"
#include "support/dtype.h"

namespace sureshot::gpu_memory {
namespace {

namespace py = pybind11;
using dlpack::GpuTensor;

/// Never freed, as tensors may outlive the interpreter.
const cuda::Device& device() {
  static const auto* const first = new cuda::Device(cuda::installed_driver(), {});
  return *first;
}

struct Memory {
  std::span<std::byte> bytes;
  bool on_gpu;

  cuda::DevicePointer address() const { return std::bit_cast<cuda::DevicePointer>(bytes.data()); }
};

Memory memory_of(const py::object& tensor) {
  if (py::isinstance<py::array>(tensor)) {
    const auto array = py::reinterpret_borrow<py::array>(tensor);
    return {{static_cast<std::byte*>(const_cast<void*>(array.data())), static_cast<size_t>(array.nbytes())},
            false};
  }
  const auto& on_gpu = tensor.cast<const GpuTensor&>();
  return {{static_cast<std::byte*>(on_gpu.data.get()), on_gpu.bytes}, true};
}

}  // namespace

GpuTensor tensor_at(std::optional<uintptr_t> address, const std::string& dtype,
                    const std::vector<int64_t>& shape) {
  const std::optional<DType> type = dtype_named(dtype);
  if (!type) refuse("the element type {} is not supported", dtype);
  int64_t bytes = size_of(*type);
  for (const int64_t size : shape) bytes = checked_mul(bytes, size);
  const cuda::Allocation memory =
      address ? cuda::Allocation{*address} : device().allocate(std::max<int64_t>(bytes, 1), "a tensor");
  return {{memory.owner, std::bit_cast<void*>(memory.address)}, dtype, shape, static_cast<size_t>(bytes)};
}

void copy(const py::object& to, const py::object& from) {
  const Memory target = memory_of(to);
  const Memory source = memory_of(from);
  CHECK(target.bytes.size() == source.bytes.size() && (target.on_gpu || source.on_gpu));
  if (source.bytes.empty()) return;

  const Unlocked unlocked;
  const cuda::Stream stream(device());
  stream.require_usable();
  stream.follow_default_stream(stream.make_event(cuda::kUntimedEvent));
  if (!source.on_gpu) {
    stream.upload(target.address(), source.bytes);
  } else if (!target.on_gpu) {
    stream.download(target.bytes, source.address());
  } else {
    stream.copy(target.address(), source.address(), std::ssize(source.bytes));
  }
  stream.wait();
}

}  // namespace sureshot::gpu_memory
