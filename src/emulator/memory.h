#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace sureshot::emulator {

/// As a float or a half, a NaN: whatever computes with memory that it has not written shows it.
constexpr unsigned char kPoison = 0xff;

/// A device's memory. Its addresses are the host's.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Poisoned, and aligned as a GPU's allocations are. Null if there is no room.
  void* allocate(size_t bytes);
  /// False if the address is not that of an allocation.
  bool release(void* address);
  /// Whether the bytes lie in one allocation.
  bool holds(const void* address, size_t bytes) const;

 private:
  mutable std::mutex mutex_;
  std::map<void*, size_t, std::less<>> sizes_;
};

}  // namespace sureshot::emulator
