#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace sureshot {

/// A file that appears at its destination whole or not at all.
///
/// The bytes go to a file beside the destination, which has no name where the file system allows that, so
/// even a killed process leaves nothing behind. `commit` renames it into place. Whoever has the old file open
/// or mapped keeps it. Failures are refused with a message that begins with the destination.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Discards the file unless it was committed.
  ~AtomicFile();

  void append(std::span<const std::byte> bytes);
  /// A gap between the old end and `offset` reads as zeros.
  void write_at(int64_t offset, std::span<const std::byte> bytes);
  int64_t size() const { return size_; }

  void commit();

 private:
  [[noreturn]] void refuse_with_errno() const;

  std::filesystem::path destination_;
  std::filesystem::path temporary_;  // empty while the file has no name
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// Writes a whole file through an `AtomicFile`.
void write_file(const std::filesystem::path& destination, std::span<const std::byte> bytes);

}  // namespace sureshot
