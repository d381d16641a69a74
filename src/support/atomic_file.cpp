#include "support/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

#include "support/error.h"

namespace sureshot {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kMode = 0666;  // less the umask
constexpr const char* kOpenFiles = "/proc/self/fd";

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

fs::path unused_name_beside(const fs::path& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".sureshot-{:08x}{:08x}", random(), random());
}

/// A rename replaces whatever has the name, so links are followed first and devices are left alone.
fs::path file_to_replace(fs::path path) {
  std::error_code ignored;  // opening the file reports it
  const fs::file_status status = fs::status(path, ignored);
  if (!fs::exists(status)) return path;
  if (fs::is_directory(status)) refuse("{}: cannot write: this is a folder", path.string());
  if (!fs::is_regular_file(status)) refuse("{}: cannot write: this is a pipe or a device", path.string());
  return fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : path;
}

/// An open file, from `O_TMPFILE` or `memfd_create`, that has no name to replace.
bool is_nameless(const fs::path& path) {
  std::error_code ignored;
  return path.parent_path() == kOpenFiles && fs::read_symlink(path, ignored).string().ends_with(" (deleted)");
}

bool give_name(int descriptor, const fs::path& name) {
  const std::string source = fmt::format("{}/{}", kOpenFiles, descriptor);
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

AtomicFile::AtomicFile(fs::path destination) : destination_(std::move(destination)) {
  if (is_nameless(destination_)) {
    descriptor_ = open(destination_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (descriptor_ < 0) refuse_with_errno();
    return;
  }
  destination_ = file_to_replace(destination_);
  if (access(kOpenFiles, X_OK) == 0) {
    descriptor_ = open(folder_of(destination_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kMode);
    if (descriptor_ >= 0) return;
  }
  temporary_ = unused_name_beside(destination_);
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kMode);
  if (descriptor_ < 0) refuse_with_errno();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(std::span<const std::byte> bytes) { write_at(size_, bytes); }

void AtomicFile::write_at(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) refuse_with_errno();
    bytes = bytes.subspan(written);
    offset += written;
    size_ = std::max(size_, offset);
  }
}

// There is no fsync: waiting for the disk would take longer than the rest of a compile.
void AtomicFile::commit() {
  if (is_nameless(destination_)) return;
  if (temporary_.empty()) {
    // A link cannot replace a file, so an existing one takes the detour through a second name.
    if (give_name(descriptor_, destination_)) return;
    if (errno != EEXIST) refuse_with_errno();
    temporary_ = unused_name_beside(destination_);
    if (!give_name(descriptor_, temporary_)) refuse_with_errno();
  }
  if (close(std::exchange(descriptor_, -1)) != 0) refuse_with_errno();  // NFS reports a full disk only now
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) refuse_with_errno();
  temporary_.clear();
}

void AtomicFile::refuse_with_errno() const {
  const char* reason = std::strerror(errno);
  refuse("{}: cannot write: {}", destination_.string(), reason);
}

void write_file(const fs::path& destination, std::span<const std::byte> bytes) {
  AtomicFile file(destination);
  file.append(bytes);
  file.commit();
}

}  // namespace sureshot
