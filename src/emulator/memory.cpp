#include "emulator/memory.h"

#include <cstdlib>
#include <cstring>

namespace sureshot::emulator {

Memory::~Memory() {
  for (const auto& [address, bytes] : sizes_) std::free(address);
}

void* Memory::allocate(size_t bytes) {
  constexpr size_t kAlignment = 256;
  void* address = nullptr;
  if (posix_memalign(&address, kAlignment, bytes) != 0) return nullptr;
  std::memset(address, kPoison, bytes);
  const std::scoped_lock lock(mutex_);
  sizes_[address] = bytes;
  return address;
}

bool Memory::release(void* address) {
  const std::scoped_lock lock(mutex_);
  if (sizes_.erase(address) == 0) return false;
  std::free(address);
  return true;
}

std::optional<Memory::Region> Memory::find(const void* address, size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto after = sizes_.upper_bound(address);
  if (after == sizes_.begin()) return std::nullopt;
  const auto& [start, size] = *std::prev(after);
  const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
  if (offset > size || bytes > size - offset) return std::nullopt;
  return Region{start, size};
}

}  // namespace sureshot::emulator
