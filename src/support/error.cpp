#include "support/error.h"

namespace sureshot {
namespace {

std::string with_nuls_spelled(std::string text) {
  for (size_t at = 0; (at = text.find('\0', at)) != std::string::npos;) text.replace(at, 1, "\\x00");
  return text;
}

}  // namespace

UserError::UserError(std::string message) : std::runtime_error(with_nuls_spelled(std::move(message))) {}

}  // namespace sureshot
