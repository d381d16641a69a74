#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace sureshot {

/// An exception put into words for the user, at the edge of Sureshot: the C API, the command, the package.
class Failure : public std::runtime_error {
 public:
  enum class Kind : uint8_t { Refusal, OutOfMemory, Bug };

  Failure(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Describes the exception being handled, in printable text. A `Failure` stays as it is.
Failure current_failure();

}  // namespace sureshot
