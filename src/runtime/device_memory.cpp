#include "runtime/device_memory.h"

#include "support/text.h"

namespace sureshot::runtime {
namespace {

template <typename Allocate>
auto with_room(std::string_view purpose, int64_t bytes, const Allocate& allocate) {
  try {
    return allocate();
  } catch (const cuda::DeviceFull& full) {
    refuse_memory(purpose, bytes, fmt::format("the GPU has {} free", describe_bytes(full.free_bytes)));
  }
}

class DeviceMemory : public StateMemory {
 public:
  DeviceMemory(const cuda::Device& device, std::shared_ptr<const cuda::Stream> stream)
      : stream_(std::move(stream)), allocator_(device_allocator(device, stream_)) {}

  void reserve_zeros(Region& region, int64_t bytes, const std::string& name) const override {
    reserve(region, 0, bytes, name);
    stream_->fill(on_device(region.data), 0, bytes);
  }
  void copy(std::byte* to, const std::byte* from, int64_t bytes) const override {
    stream_->copy(on_device(to), on_device(from), bytes);
  }
  void wait() const override { stream_->wait(); }

 private:
  void reallocate(Region& region, int64_t kept, int64_t bytes, const std::string& purpose) const override {
    std::shared_ptr<std::byte> memory = allocator_.allocate(bytes, purpose);
    if (region.data != nullptr)
      allocator_.copy(memory.get(), region.data, kept);  // which waits for its readers
    region.data = memory.get();
    region.owner = std::move(memory);
  }

  std::shared_ptr<const cuda::Stream> stream_;
  Allocator allocator_;
};

}  // namespace

Allocator device_allocator(const cuda::Device& device, std::shared_ptr<const cuda::Stream> stream) {
  const auto allocate = [&device](int64_t bytes, std::string_view purpose) {
    const cuda::Allocation memory =
        with_room(purpose, bytes, [&] { return device.allocate(bytes, std::string(purpose)); });
    return std::shared_ptr<std::byte>(memory.owner, std::bit_cast<std::byte*>(memory.address));
  };
  const auto copy = [stream = std::move(stream)](std::byte* to, const std::byte* from, int64_t bytes) {
    stream->copy(on_device(to), on_device(from), bytes);
    stream->wait();
  };
  return {allocate, copy};
}

std::unique_ptr<StateMemory> device_state_memory(const cuda::Device& device,
                                                 std::shared_ptr<const cuda::Stream> stream) {
  return std::make_unique<DeviceMemory>(device, std::move(stream));
}

std::shared_ptr<void> allocate_from(TensorPool& pool, int64_t bytes, std::string_view purpose) {
  const cuda::DevicePointer address = with_room(purpose, bytes, [&] { return pool.allocate(bytes); });
  return {std::bit_cast<void*>(address), [&pool](void* data) { pool.free(on_device(data)); }};
}

}  // namespace sureshot::runtime
