#pragma once

#include <filesystem>

#include "support/bytes.h"

namespace sureshot {

/// Maps a whole file read-only. Refuses a missing or unreadable file, or a folder, with a message that
/// begins with the path.
Bytes map_file(const std::filesystem::path& path);

}  // namespace sureshot
