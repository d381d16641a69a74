#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/dim.h"
#include "support/error.h"

namespace sureshot {

/// A size that is known only when a model runs: that of some axes of its inputs, or one that a kernel sets.
struct Symbol {
  std::string name;
  Interval range;
  int64_t step = 1;           ///< its values are the range's first, and those a multiple of this beyond
  std::optional<Dim> equals;  ///< what the model requires it to be, given the others
  bool from_data = false;

  bool operator==(const Symbol&) const = default;
};

/// A symbol itself, and the formula that stands for it in a graph, which shows what is required of it.
Dim dim_of(std::span<const Symbol> symbols, int index);
Dim formula_of(std::span<const Symbol> symbols, int index);

/// Such as "64..640, in steps of 32".
std::string describe_values(const Symbol& symbol);

/// The values of a size for which one of several kernels runs.
struct Case {
  Dim size;
  Interval range;

  bool holds(std::span<const int64_t> symbols) const {
    const int64_t value = size.evaluate(symbols);
    return value >= range.min && value <= range.max;
  }

  bool operator==(const Case&) const = default;
};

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
