#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "support/dim.h"

namespace sureshot {

/// The values of many formulas, kept up to date as their symbols change, like the cells of a spreadsheet.
///
/// Formulas are taken apart into single operations, and equal ones are shared. A change of a symbol repeats
/// just the operations that depend on it, and allocates nothing.
class FormulaTable {
 public:
  using Cell = int;
  enum class Op : uint8_t { Add, Multiply, Divide, ShiftRight, Min, Max };

  /// The value of whatever has overflowed, or follows from something that has. That is no error here, since
  /// the table also holds the sizes of arms that a run does not take.
  static constexpr int64_t kOverflow = INT64_MAX;

  /// All symbols are 0 at first.
  explicit FormulaTable(size_t symbols);

  Cell add(const Dim& formula);
  /// A divisor is a positive constant, and quotients round down.
  Cell add(Op op, Cell a, Cell b);

  int64_t operator[](Cell cell) const { return values_[cell]; }

  /// These never move, so kernels may read and write them. After a write, `refresh` brings the cells in line.
  std::span<int64_t> symbols() { return symbols_; }
  std::span<const int64_t> symbols() const { return symbols_; }
  void refresh(int symbol);
  void set(int symbol, int64_t value) {
    symbols_[symbol] = value;
    refresh(symbol);
  }

 private:
  struct Operation {
    Op op;
    Cell a;
    Cell b;
    Cell result;
  };

  Cell add_constant(int64_t value);
  Cell add_atom(const Dim::Atom& atom);
  Cell new_cell(int64_t value, std::vector<int> symbols);

  std::vector<int64_t> symbols_;
  std::vector<int64_t> values_;                     // the first cells are the symbols'
  std::vector<std::vector<Operation>> dependents_;  // of each symbol, each after its operands
  std::vector<std::vector<int>> symbols_of_;        // of each cell, sorted
  std::map<int64_t, Cell> constants_;
  std::map<std::tuple<Op, Cell, Cell>, Cell> operations_;
};

}  // namespace sureshot
