#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace sureshot {
namespace {

Bytes map_descriptor(int descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) refuse("{}: {}", path, std::strerror(errno));
  if (S_ISDIR(status.st_mode)) refuse("{}: this is a folder, not a file", path);
  if (!S_ISREG(status.st_mode)) refuse("{}: this is a pipe or a device, not a file", path);

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) refuse("{}: cannot map the file: {}", path, std::strerror(errno));
  const std::shared_ptr<void> owner(address, [size](void* mapping) { munmap(mapping, size); });
  return {owner, {static_cast<const std::byte*>(address), size}};
}

}  // namespace

Bytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse("{}: {}", path.string(), std::strerror(errno));
  const auto close_file = [](const int* open_file) { close(*open_file); };
  const std::unique_ptr<int, decltype(close_file)> closer(&descriptor);
  return map_descriptor(descriptor, path.string());
}

}  // namespace sureshot
