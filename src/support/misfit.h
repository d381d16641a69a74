#pragma once

#include "support/error.h"

namespace sureshot {

/// A refusal of shapes that no engine could run, whatever the sizes. In an arm of a branch, it means only
/// that a run must not take that arm.
class Misfit : public UserError {
 public:
  using UserError::UserError;
};

template <typename... Args>
[[noreturn]] void refuse_shapes(fmt::format_string<Args...> format, Args&&... args) {
  throw Misfit(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sureshot
