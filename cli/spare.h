#pragma once

#include <filesystem>

#include "support/error.h"

namespace sureshot::cli {

/// Refuses to write a result over a file that the command reads.
inline void spare(const std::filesystem::path& read, std::string_view what,
                  const std::filesystem::path& result) {
  if (std::error_code ignored; std::filesystem::equivalent(read, result, ignored))
    refuse("{}: the result would replace the {}; name another file", result.string(), what);
}

}  // namespace sureshot::cli
