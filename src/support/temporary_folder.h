#pragma once

#include <filesystem>
#include <string>

namespace sureshot {

/// A new, empty folder that only this user can read. It goes away with this object, and all that is in it.
class TemporaryFolder {
 public:
  /// In `TMPDIR` or /tmp, or in memory if that disk is read-only.
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace sureshot
