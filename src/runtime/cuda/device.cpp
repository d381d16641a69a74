#include "runtime/cuda/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "support/error.h"
#include "support/text.h"

namespace sureshot::cuda {
namespace {

const Driver& open_emulator() {
  Dl_info self{};
  CHECK(dladdr(reinterpret_cast<void*>(&open_emulator), &self) != 0);
  const auto path = std::filesystem::path(self.dli_fname).parent_path() / "libsureshot_emulator.so";
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "sureshot_emulated_driver");
  if (entry == nullptr)
    refuse("this build of Sureshot has no emulator ({}); build with -DUSE_CUDA=ON", dlerror());
  return *reinterpret_cast<const Driver* (*)()>(entry)();
}

}  // namespace

const Driver& emulated_driver() {
  static const Driver& driver = open_emulator();
  return driver;
}

Device::Device(const Driver& driver, const Gpu& emulated) : driver_(driver) {
  driver.start();
  const int ordinal = is_emulated() ? driver.emulate(emulated) : 0;
  gpu_ = driver.describe(ordinal);
  driver.check(driver.cuDeviceGet(&device_, ordinal));
  driver.check(driver.cuDevicePrimaryCtxRetain(&context_, device_));
}

Device::~Device() { driver_.cuDevicePrimaryCtxRelease_v2(device_).ignore(); }

int64_t Device::driver_version() const {
  int version = 0;
  driver_.check(driver_.cuDriverGetVersion(&version));
  return version;
}

Allocation Device::allocate(int64_t bytes, const std::string& purpose) const {
  const DevicePointer address = reserve(bytes, purpose);
  return {address, own(nullptr, [this, address] { return driver_.cuMemFree_v2(address); })};
}

DevicePointer Device::reserve(int64_t bytes, const std::string& purpose) const {
  const Current current(*this);
  DevicePointer address = 0;
  const Result result = driver_.cuMemAlloc_v2(&address, std::max<int64_t>(bytes, 1));  // none may be empty
  if (result.code == kOutOfMemory) {
    size_t free = 0;
    size_t total = 0;
    driver_.check(driver_.cuMemGetInfo_v2(&free, &total));
    refuse("the GPU is full: {} would take {}, and {} of its {} are free", purpose, describe_bytes(bytes),
           describe_bytes(static_cast<int64_t>(free)), describe_bytes(static_cast<int64_t>(total)));
  }
  driver_.check(result);
  return address;
}

PinnedAllocation Device::allocate_pinned(int64_t bytes) const {
  const Current current(*this);
  void* address = nullptr;
  const Result result = driver_.cuMemHostAlloc(&address, bytes, 0);
  if (result.code == kOutOfMemory) refuse("the host has no {} of memory to pin", describe_bytes(bytes));
  driver_.check(result);
  return {{static_cast<std::byte*>(address), static_cast<size_t>(bytes)},
          own(address, &Driver::cuMemFreeHost)};
}

LoadedKernel Device::load(const std::string& image, const std::string& name, int64_t threads,
                          int64_t shared_bytes) const {
  if (shared_bytes > gpu_.shared_bytes_per_block) {
    refuse(
        "the kernel {} needs {} of shared memory, and this GPU has {} for a block; compile with --target "
        "cuda",
        name, describe_bytes(shared_bytes), describe_bytes(gpu_.shared_bytes_per_block));
  }
  Handle module = nullptr;
  call(&Driver::cuModuleLoadData, &module, image.c_str());
  LoadedKernel kernel{own(module, &Driver::cuModuleUnload), nullptr, static_cast<unsigned>(threads),
                      static_cast<unsigned>(shared_bytes)};
  call(&Driver::cuModuleGetFunction, &kernel.function, module, name.c_str());
  if (shared_bytes > Gpu::kPlainSharedBytes)
    call(&Driver::cuFuncSetAttribute, kernel.function, kMostDynamicSharedBytes,
         static_cast<int>(shared_bytes));
  return kernel;
}

Device::Current::Current(const Device& device) : driver_(device.driver_) {
  driver_.check(driver_.cuCtxPushCurrent_v2(device.context_));
}

Device::Current::~Current() {
  Handle popped = nullptr;
  driver_.cuCtxPopCurrent_v2(&popped).ignore();
}

// At exit, or in a forked child, the context is gone, and what it held with it.
Resource Device::own(Handle handle, std::function<Result()> release) const {
  return {handle, [this, release = std::move(release)](Handle popped) {
            if (driver_.cuCtxPushCurrent_v2(context_).code != kSuccess) return;
            release().ignore();
            driver_.cuCtxPopCurrent_v2(&popped).ignore();
          }};
}

Resource Device::own(Handle handle, Function<Handle> Driver::* release) const {
  return own(handle, [this, handle, release] { return (driver_.*release)(handle); });
}

}  // namespace sureshot::cuda
