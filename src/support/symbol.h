#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/dim.h"
#include "support/error.h"

namespace sureshot {

/// A number that is known only when a model runs: the size of some axes of its inputs, or one that the run
/// sets.
struct Symbol {
  std::string name;
  Interval range;
  int64_t step = 1;           ///< its values are the range's first, and those a multiple of this beyond
  std::optional<Dim> equals;  ///< what the model requires it to be, given the others
  bool from_data = false;     ///< the run sets it; until then it is the least of its range
  /// Set if it is open: nobody gave it a range, so memory follows its value in each run. Its range is then
  /// all that the model takes, and this is the value to pick schedules for.
  std::optional<int64_t> usual;
  bool is_seed = false;  ///< no size, but a fresh random number in each run; it is `from_data` too

  bool is_open() const { return usual.has_value(); }
  int64_t typical() const { return usual.value_or(middle_of(range)); }

  bool operator==(const Symbol&) const = default;
};

/// A symbol itself, and the formula that stands for it in a graph, which shows what is required of it.
Dim dim_of(std::span<const Symbol> symbols, int index);
Dim formula_of(std::span<const Symbol> symbols, int index);

/// Such as "64..640, in steps of 32", or "1 or more".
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

}  // namespace sureshot
