#pragma once

#include <filesystem>
#include <string>

namespace sureshot {

/// A new, empty folder that only this user can read. It goes away with this object, and all that is in it.
class TemporaryFolder {
 public:
  /// In the system's folder for such things, unless another is given.
  explicit TemporaryFolder(const std::filesystem::path& parent = {});
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace sureshot
