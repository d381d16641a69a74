#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/temporary_folder.h"

namespace sureshot::test {

inline std::vector<std::string> names_in(const TemporaryFolder& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder / ""))
    names.push_back(entry.path().filename());
  return names;
}

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string read_text(const std::string& path) {
  return (std::stringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

inline void write_text(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // truncating a file in place makes ext4 wait for the disk
  std::ofstream(path, std::ios::binary) << text;
}

/// Matches a function that throws a `UserError` with `text` in its message.
inline auto IsRefused(const std::string& text) {
  return testing::ThrowsMessage<UserError>(testing::HasSubstr(text));
}

}  // namespace sureshot::test
