#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace sureshot::emulator {

/// As a float or a half, a NaN: whatever computes with memory that it has not written shows it.
constexpr unsigned char kPoison = 0xff;

/// A device's memory, or the host's that is pinned for it. Its addresses are the host's.
class Memory {
 public:
  struct Region {
    void* start;
    size_t bytes;
  };

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Poisoned, and aligned as a GPU's allocations are. Null if there is no room.
  void* allocate(size_t bytes);
  /// False if the address is not that of an allocation.
  bool release(void* address);
  /// The allocation in which all the bytes lie, if there is one.
  std::optional<Region> find(const void* address, size_t bytes) const;
  bool holds(const void* address, size_t bytes) const { return find(address, bytes).has_value(); }

 private:
  mutable std::mutex mutex_;
  std::map<void*, size_t, std::less<>> sizes_;
};

}  // namespace sureshot::emulator
