#pragma once

#include <optional>
#include <vector>

#include "te/forms.h"
#include "te/packing.h"
#include "te/visit.h"

namespace sureshot {

/// An operand laid out for loops that take `width` values of the axis `column` at a time:
/// `[outer...][panel][depth...][lane]`, where a lane holds `group` adjacent steps of the last depth axis.
struct Panels {
  std::vector<int> outer;
  int column = 0;
  std::vector<int> depth;
  int64_t width = 1;
  int64_t group = 1;

  /// The position of an element, given the value of each axis in `outer` and `depth`.
  te::Expr address(const te::Program& program, const te::Substitution& at, const te::Expr& panel,
                   const te::Expr& lane) const;

  /// How to lay out the operand of `load` so when compiling. Only for one that can be packed.
  te::Packing packing(const te::Program& program, const te::Expr& load) const;
};

/// Whether a load in a contraction's right factor can be laid out when compiling. As for any load that is
/// packed, it must be the only one of a constant, at an affine address that stays inside it.
bool is_packable_in_right(const te::Kernel& kernel, const te::Contraction& form, const te::Expr& load);

/// If a contraction's right factor can be computed in registers from operands that are packed, their loads,
/// the largest first: weights, and perhaps their scales and zero points. Those of a block's term are among
/// them. Any other load of the factor is the same in all columns, and is read where it lies.
std::vector<te::Expr> packed_loads(const te::Kernel& kernel, const te::Contraction& form);

/// The loads in a reduction's term that can be packed, and that do not run along `axis` as they are.
std::vector<te::Expr> weights_across(const te::Kernel& kernel, const te::Pointwise& form, int axis);

}  // namespace sureshot
