#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <span>
#include <string>

#include "support/error.h"
#include "target/cuda_driver.h"

namespace sureshot::cuda {

/// Something that the driver has made. It must go before its device does.
using Resource = std::shared_ptr<void>;

/// The refusal of an allocation.
class DeviceFull : public UserError {
 public:
  DeviceFull(std::string message, int64_t free_bytes)
      : UserError(std::move(message)), free_bytes(free_bytes) {}

  int64_t free_bytes;
};

struct Allocation {
  DevicePointer address = 0;
  Resource owner;
};

/// Memory of the host's that the device copies from by itself, while the host goes on.
struct PinnedAllocation {
  std::span<std::byte> bytes;
  Resource owner;
};

/// A kernel with all that its launches share.
struct LoadedKernel {
  Resource module;
  Handle function = nullptr;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
};

/// The emulator, from its library beside this one.
const Driver& emulated_driver();

/// While the result lives, an allocation that finds the GPU full calls `make_room`, and then tries again.
Resource on_shortage(std::function<void()> make_room);

/// A GPU through its primary context, which the CUDA runtime and PyTorch use too. Any thread may call it:
/// each call makes the context current, and then restores the thread's own. No call spoils a capture on
/// another thread, except `synchronize`; and freeing spoils none at all.
class Device {
 public:
  /// Makes the context current while it lives, and has the thread ignore other threads' captures. The calls
  /// that are made meanwhile are spared doing so.
  class Current {
   public:
    explicit Current(const Device& device);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    const Device& device_;
    const Device* outer_;
    int capture_mode_ = kThreadLocalCapture;  // meanwhile, the one that the thread had
  };

  /// The driver's first GPU; with the emulator, one like `emulated`.
  Device(const Driver& driver, const Gpu& emulated);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Gpu& gpu() const { return gpu_; }
  bool is_emulated() const { return driver_.emulate != nullptr; }
  /// Of the newest CUDA that the driver supports: 12060 for 12.6.
  int64_t driver_version() const;

  /// `purpose` is for the message if the device is full.
  Allocation allocate(int64_t bytes, const std::string& purpose) const;
  /// The same without an owner, and its end. The driver keeps the memory until queued work is done with it.
  DevicePointer reserve(int64_t bytes, const std::string& purpose) const;
  void release(DevicePointer address) const;
  /// Waits for the work of all streams, other libraries' too. False if that fails, as it does while one of
  /// theirs is being captured.
  bool synchronize() const;
  PinnedAllocation allocate_pinned(int64_t bytes) const;
  /// `image` is a cubin or PTX; for the emulator, source.
  LoadedKernel load(const std::string& image, const std::string& name, int64_t threads,
                    int64_t shared_bytes) const;

 private:
  friend class Stream;

  /// Freeing may synchronise the device, which a capture forbids. So the process's captures share this lock,
  /// and whatever frees takes it alone.
  static std::shared_mutex& captures();

  template <typename... Parameters, typename... Arguments>
  void call(Function<Parameters...> Driver::* function, Arguments... arguments) const {
    const Current current(*this);
    driver_.check((driver_.*function)(arguments...));
  }

  /// Runs `release` in the context. It may be called at any time, as by a sweeper or a garbage collector.
  void dispose(const std::function<Result()>& release) const;
  /// Disposes when the last copy goes.
  Resource own(Handle handle, std::function<Result()> release) const;
  Resource own(Handle handle, Function<Handle> Driver::* release) const;

  const Driver& driver_;
  int device_ = 0;
  Gpu gpu_;
  Handle context_ = nullptr;
};

}  // namespace sureshot::cuda
