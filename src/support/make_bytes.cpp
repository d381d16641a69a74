#include "support/make_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace sureshot {
namespace {

std::shared_ptr<void> map_unlinked_file(size_t size) {
  const char* folder = std::getenv("TMPDIR");  // /tmp is often kept in memory
  const int descriptor = open(folder != nullptr ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) return nullptr;
  // With its blocks reserved, a full disk cannot turn a store into a signal.
  void* address = fallocate(descriptor, 0, 0, static_cast<off_t>(size)) == 0
                      ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                      : MAP_FAILED;
  close(descriptor);
  if (address == MAP_FAILED) return nullptr;
  return {address, [size](void* mapping) { munmap(mapping, size); }};
}

}  // namespace

Bytes make_bytes(size_t size, Held held, const std::function<void(std::span<std::byte>)>& fill) {
  const size_t most_on_heap = held == Held::Briefly ? 64 << 20 : 128 << 10;
  if (const std::shared_ptr<void> file = size > most_on_heap ? map_unlinked_file(size) : nullptr) {
    const std::span bytes(static_cast<std::byte*>(file.get()), size);
    fill(bytes);
    return {file, bytes};
  }
  std::vector<std::byte> bytes(size);
  fill(bytes);
  return Bytes(std::move(bytes));
}

}  // namespace sureshot
