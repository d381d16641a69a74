#pragma once

#include "te/forms.h"

namespace sureshot::cpu {

/// The values of one axis of a window's result at which no tap meets that axis's padding.
struct Interior {
  te::Expr begin;   ///< a formula, from 0 to the axis's extent
  te::Expr end;     ///< likewise, but it may be less than `begin`
  te::Expr inside;  ///< the conditions that are left to test there
};

Interior interior_of(const te::Program& program, const te::Pointwise& form, int axis);

}  // namespace sureshot::cpu
