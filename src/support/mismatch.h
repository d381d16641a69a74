#pragma once

#include "support/dim.h"
#include "support/error.h"

namespace sureshot {

/// A refusal of two sizes that must be equal, and may be so for some values of their symbols.
class Mismatch : public UserError {
 public:
  Mismatch(const std::string& message, Dim a, Dim b) : UserError(message), a(std::move(a)), b(std::move(b)) {}

  Dim a;
  Dim b;
};

/// Refuses two shapes that differ; with a `Mismatch`, if it is only formulas that do.
[[noreturn]] void refuse_unequal(const Shape& a, const Shape& b, const std::string& message);

}  // namespace sureshot
