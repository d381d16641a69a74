#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/symbol.h"

namespace sureshot::frontend {

/// An axis of an input whose size has a range.
struct OpenAxis {
  std::string name;
  Interval range;
  size_t position = 0;  ///< in its input's shape
};

/// The symbols of a model's inputs, through all attempts at importing it.
///
/// A name in a file promises nothing: exporters give one to sizes that differ. So each open axis begins as a
/// symbol of its own. Namesakes, which have one name and one range, are tied where an operator needs them
/// equal, and tied axes are one symbol from the next attempt on.
class OpenAxes {
 public:
  /// The symbol of each axis. Every attempt declares the same axes.
  Shape declare(const std::vector<OpenAxis>& axes);
  std::vector<Symbol>& symbols() { return symbols_; }

  /// Whether some namesakes are not tied.
  bool has_loose() const;
  /// Whether `symbols` has some that are now tied to others. An attempt that made ties must be repeated.
  bool has_new_ties() const;
  /// With each newly tied symbol replaced by the first that it is tied to.
  Dim current(const Dim& size) const;

  /// Each of these says whether it made a tie.
  /// @{
  /// Ties two namesakes, if the gap between two sizes is zero where its namesakes are equal.
  bool tie_to_close(const Dim& gap);
  /// Ties two namesakes among these symbols, at one position in their inputs if there are such.
  bool tie_among(std::set<int> indices);
  /// Ties two namesakes that have been narrowed until they are equal.
  bool tie_equals();
  bool tie_all();
  /// @}

  /// Gives tied axes one symbol. All symbols have their whole ranges again.
  void renumber();

  /// Whether this attempt answers any refusal of a node by tying its operands' namesakes.
  bool ties_on_refusal = false;

 private:
  using Pair = std::pair<int, int>;  // of symbols, the earlier first

  std::vector<Pair> loose_pairs(const std::set<int>& indices) const;
  std::set<int> all_symbols() const;
  int leader_of(int index) const;
  Dim size_of(int index) const;
  void tie(Pair pair);
  std::string new_name(const std::string& name) const;

  std::vector<OpenAxis> axes_;
  std::vector<size_t> leaders_;  // of each axis: the first of those that it is tied to, or itself
  std::vector<Symbol> symbols_;
  std::vector<size_t> owners_;  // of each symbol: the first axis that has it
};

}  // namespace sureshot::frontend
