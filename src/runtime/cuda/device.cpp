#include "runtime/cuda/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <mutex>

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

thread_local const Device* current_device = nullptr;

struct Remedies {
  std::mutex mutex;
  std::list<std::function<void()>> list;
};

Remedies& remedies() {
  static auto* const all = new Remedies;  // never freed, as models may outlive it
  return *all;
}

void make_room() {
  const std::scoped_lock lock(remedies().mutex);
  for (const std::function<void()>& remedy : remedies().list) remedy();
}

}  // namespace

Resource on_shortage(std::function<void()> make_room) {
  std::unique_lock lock(remedies().mutex);
  const auto entry = remedies().list.insert(remedies().list.end(), std::move(make_room));
  lock.unlock();
  return {nullptr, [entry](void*) {
            const std::scoped_lock lock(remedies().mutex);
            remedies().list.erase(entry);
          }};
}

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
  const size_t size = std::max<int64_t>(bytes, 1);  // none may be empty
  Result result = driver_.cuMemAlloc_v2(&address, size);
  if (result.code == kOutOfMemory) {
    make_room();
    result = driver_.cuMemAlloc_v2(&address, size);
  }
  if (result.code == kOutOfMemory) {
    size_t free = 0;
    size_t total = 0;
    driver_.check(driver_.cuMemGetInfo_v2(&free, &total));
    const auto free_bytes = static_cast<int64_t>(free);
    throw DeviceFull(fmt::format("the GPU is full: {} would take {}, and {} of its {} are free", purpose,
                                 describe_bytes(bytes), describe_bytes(free_bytes),
                                 describe_bytes(static_cast<int64_t>(total))),
                     free_bytes);
  }
  driver_.check(result);
  return address;
}

void Device::release(DevicePointer address) const {
  dispose([&] { return driver_.cuMemFree_v2(address); });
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

Device::Current::Current(const Device& device) : device_(device), outer_(current_device) {
  if (outer_ == &device) return;
  device.driver_.check(device.driver_.cuCtxPushCurrent_v2(device.context_));
  device.driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_).ignore();
  current_device = &device;
}

Device::Current::~Current() {
  if (outer_ == &device_) return;
  current_device = outer_;
  Handle popped = nullptr;
  device_.driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_).ignore();
  device_.driver_.cuCtxPopCurrent_v2(&popped).ignore();
}

bool Device::synchronize() const {
  const Current current(*this);
  const std::scoped_lock lock(captures());
  return driver_.cuCtxSynchronize().code == kSuccess;
}

std::shared_mutex& Device::captures() {
  static auto* const mutex = new std::shared_mutex;  // never freed, as models may outlive it
  return *mutex;
}

void Device::dispose(const std::function<Result()>& release) const {
  // At exit, or in a forked child, the context is gone, and what it held with it.
  if (driver_.cuCtxPushCurrent_v2(context_).code != kSuccess) return;
  const std::scoped_lock lock(captures());
  int mode = kRelaxedCapture;  // other libraries' captures take no lock of ours
  driver_.cuThreadExchangeStreamCaptureMode(&mode).ignore();
  release().ignore();
  driver_.cuThreadExchangeStreamCaptureMode(&mode).ignore();
  Handle popped = nullptr;
  driver_.cuCtxPopCurrent_v2(&popped).ignore();
}

Resource Device::own(Handle handle, std::function<Result()> release) const {
  return {handle, [this, release = std::move(release)](Handle) { dispose(release); }};
}

Resource Device::own(Handle handle, Function<Handle> Driver::* release) const {
  return own(handle, [this, handle, release] { return (driver_.*release)(handle); });
}

}  // namespace sureshot::cuda
