#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "te/expr.h"

namespace sureshot::te {

/// An index as `constant + sum of coefficient * atom`, where an atom is anything but a sum or a multiple.
/// Symbols are multiplied out, so `seq * (i + 1)` has the atoms `seq * i` and `seq`.
/// The arithmetic wraps, as that of the expression does.
struct Linear {
  struct Term {
    Expr atom;
    int64_t coefficient = 0;
  };

  std::vector<Term> terms;  ///< in a canonical order, and none is zero
  int64_t constant = 0;

  void add(const Expr& atom, int64_t coefficient);
  void add(const Linear& other, int64_t factor = 1);
  int64_t coefficient_of(const Expr& atom) const;
  /// Whether every atom is a variable, or symbols, or their product.
  bool is_affine() const;
  Expr to_expr() const;
};

Linear linearize(const Expr& index);

/// How far an index moves when a variable grows by one, if that is always the same.
std::optional<int64_t> stride_along(const Expr& index, int variable);

/// Likewise, where that may be a formula.
std::optional<Dim> formula_stride_along(const Expr& index, int variable);

/// An atom as the product of what does not vary and what does. Either may be 1.
std::pair<Expr, Expr> split_product(const Expr& atom);

}  // namespace sureshot::te
