#pragma once

#include <gmock/gmock.h>

namespace sureshot::test {

/// Matches a function that throws anything with `text` in its message.
inline auto Fails(const std::string& text) {
  return testing::ThrowsMessage<std::exception>(testing::HasSubstr(text));
}

}  // namespace sureshot::test
