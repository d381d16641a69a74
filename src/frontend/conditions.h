#pragma once

#include <optional>
#include <span>

#include "support/dim.h"

/// The values of one symbol that meet some conditions, in a range that may be too long to try them all.
namespace sureshot::frontend {

/// That a formula of one symbol is zero, or else that it is not positive.
struct Condition {
  Dim gap;
  bool is_equality = false;

  bool holds_at(int64_t value) const;
};

/// An interval that holds all such values in `range`, usually the shortest. Nothing if there are none.
std::optional<Interval> hull_of(std::span<const Condition> conditions, Interval range);

/// The longest multiple of `step` that leads from `first`, which meets the conditions, through all the values
/// on `step`'s way that do.
int64_t longest_step(std::span<const Condition> conditions, int64_t first, int64_t step);

/// Whether a formula has an atom of this kind, at any depth.
bool has_atom(const Dim& formula, Dim::Atom::Kind kind);

}  // namespace sureshot::frontend
