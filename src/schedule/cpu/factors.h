#pragma once

#include "target/dot.h"
#include "te/forms.h"

namespace sureshot::cpu {

/// A contraction's factors as a dot instruction takes them.
struct Factors {
  DotInstruction dot;
  te::Expr left;   ///< in its type for the instruction
  te::Expr right;  ///< likewise
};

/// For the fastest of the target's instructions that is exact for all values that the factors can have.
Factors factors_for(const te::Kernel& kernel, const te::Contraction& form, const Target& target);

}  // namespace sureshot::cpu
