#include "runtime/device_tensors.h"

#include "runtime/device_memory.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

using cuda::DevicePointer;

std::shared_ptr<void> allocate_result(TensorPool& pool, const sureshot_tensor& tensor, bool on_gpu) {
  const auto bytes = static_cast<int64_t>(tensor.bytes);
  const std::string purpose = "the output " + in_quotes(tensor.name);
  return on_gpu ? allocate_from(pool, bytes, purpose) : heap_allocator().allocate(bytes, purpose);
}

}  // namespace

DeviceTensors::DeviceTensors(std::string_view role, std::span<const artifact::Tensor> tensors,
                             DevicePointer memory, std::span<const int64_t> offsets, KeptBuffers& buffers) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    Copy& copy = copies_.emplace_back(Copy{memory + offsets[i]});
    if (is_open(tensors[i]))
      copy.growing = &buffers.add(fmt::format("the {} {}", role, in_quotes(tensors[i].name)));
    addresses_.push_back(copy.fixed);
  }
}

void allocate_on_gpu(TensorPool& pool, std::span<Binding> outputs, std::span<const sureshot_tensor> tensors) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].data != nullptr || !outputs[i].on_gpu) continue;
    outputs[i].owner = allocate_result(pool, tensors[i], /*on_gpu=*/true);
    outputs[i].data = outputs[i].owner.get();
  }
}

void DeviceTensors::place(std::span<const Binding> bindings, std::span<const sureshot_tensor> tensors) {
  constexpr DevicePointer kKernelAlignment = 16;
  for (size_t i = 0; i < copies_.size(); ++i) {
    const DevicePointer own = on_device(bindings[i].data);
    copies_[i].is_used = !bindings[i].on_gpu || own == 0 || own % kKernelAlignment != 0;
    addresses_[i] = copies_[i].is_used ? copies_[i].fixed : own;
    grow(i, static_cast<int64_t>(tensors[i].bytes));
  }
}

void DeviceTensors::grow(size_t index, int64_t bytes) {
  const auto& [fixed, growing, is_used] = copies_[index];
  if (!is_used || growing == nullptr) return;
  growing->grow_to(bytes);
  addresses_[index] = on_device(growing->data());
}

void DeviceTensors::copy_in(const cuda::Stream& stream, std::span<const Binding> bindings,
                            std::span<const sureshot_tensor> tensors) const {
  for (size_t i = 0; i < copies_.size(); ++i) {
    if (!bindings[i].on_gpu) {
      stream.upload(addresses_[i], {static_cast<const std::byte*>(bindings[i].data), tensors[i].bytes});
    } else if (copies_[i].is_used) {
      stream.copy(addresses_[i], on_device(bindings[i].data), static_cast<int64_t>(tensors[i].bytes));
    }
  }
}

void DeviceTensors::copy_out(const cuda::Stream& stream, TensorPool& pool, std::span<Binding> bindings,
                             std::span<const sureshot_tensor> tensors) {
  for (size_t i = 0; i < copies_.size(); ++i) {
    Binding& output = bindings[i];
    const auto bytes = static_cast<int64_t>(tensors[i].bytes);
    grow(i, bytes);
    if (output.data == nullptr) {
      output.owner = allocate_result(pool, tensors[i], output.on_gpu);
      output.data = output.owner.get();
    }
    if (!output.on_gpu) {
      stream.download({static_cast<std::byte*>(output.data), tensors[i].bytes}, addresses_[i]);
    } else if (copies_[i].is_used) {
      stream.copy(on_device(output.data), addresses_[i], bytes);
    }
  }
}

}  // namespace sureshot::runtime
