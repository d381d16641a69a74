#pragma once

#include <dmlc/logging.h>
#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace sureshot {

/// The user's mistake, or something that Sureshot does not support. Every other exception, such as that of
/// a failed `CHECK`, is a bug of ours and is reported as one.
class UserError : public std::runtime_error {
 public:
  /// A NUL, as from a name, would end the message, so it is spelled out.
  explicit UserError(std::string message);
};

/// Refuses a file or an input. The message names what is wrong and, where it can, what to do.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UserError(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a state that no input should reach.
template <typename... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw dmlc::Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sureshot
