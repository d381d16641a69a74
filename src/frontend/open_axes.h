#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/symbol.h"

namespace sureshot::frontend {

/// An axis of an input whose size a run gives.
struct OpenAxis {
  std::string name;
  bool is_named = false;          ///< by the model; else its name is made of its input's and its position
  std::optional<Interval> range;  ///< if the user gave one
  size_t input = 0;
  size_t position = 0;  ///< in its input's shape
  size_t rank = 0;      ///< of its input
};

/// The symbols of a model's inputs, through all attempts at importing it.
///
/// A name in a file promises nothing: exporters give one to sizes that differ. So each axis begins as a
/// symbol of its own, and what an attempt shows of them holds from the next on.
class OpenAxes {
 public:
  /// The size of each axis: a symbol, or a constant that the model forces. Every attempt declares the same.
  const Shape& declare(const std::vector<OpenAxis>& axes);

  const std::vector<OpenAxis>& axes() const { return axes_; }
  const Shape& sizes() const { return sizes_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }
  /// The axis that a symbol is named after.
  const OpenAxis& owner_of(int symbol) const { return axes_[owners_[symbol]]; }
  /// Whether two symbols began with one name and one range.
  bool are_namesakes(int a, int b) const;

  /// Replaces the symbols by what has been learned of them, and gives the new formula of each. One that has a
  /// single value becomes that. Equal ones are tied into one, unless that would lose a range or a name that
  /// the user gave.
  Shape update(const std::vector<Symbol>& learned);

 private:
  int keeper_of(int symbol, const std::vector<Symbol>& learned, const Shape& formulas) const;
  void add_symbol(Symbol symbol, size_t owner);

  std::vector<OpenAxis> axes_;
  Shape sizes_;
  std::vector<Symbol> symbols_;
  std::vector<size_t> owners_;
};

}  // namespace sureshot::frontend
