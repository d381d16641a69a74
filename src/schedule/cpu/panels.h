#pragma once

#include <optional>
#include <vector>

#include "te/kernel.h"
#include "te/packing.h"
#include "te/visit.h"

namespace sureshot::cpu {

/// An operand laid out for loops that take `width` values of the axis `column` at a time:
/// `[outer...][panel][depth...][lane]`.
struct Panels {
  std::vector<int> outer;
  int column = 0;
  std::vector<int> depth;
  int64_t width = 1;

  /// The position of an element, given the value of each axis in `outer` and `depth`.
  te::Expr address(const te::Program& program, const te::Substitution& at, const te::Expr& panel,
                   const te::Expr& lane) const;

  /// How to lay out the operand of `load` so when compiling. Only for a load that `is_packable`.
  te::Packing packing(const te::Program& program, const te::Expr& load) const;
};

/// Whether an expression is the only load of a constant, at an affine address that stays inside it.
bool is_packable(const te::Kernel& kernel, const te::Expr& expr);

}  // namespace sureshot::cpu
