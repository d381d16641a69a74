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

/// A cheaper way to run a dot of several instructions: each lane keeps two int16 totals, which take half a
/// group each, and are widened only after several steps.
struct ShortSums {
  DotInstruction dot;
  int64_t steps = 0;  ///< that cannot overflow them
};

/// For the fastest of the target's instructions that is exact for all values that the factors can have.
Factors factors_for(const te::Kernel& kernel, const te::Contraction& form, const Target& target);

/// If the target has an instruction for them, and the factors are small enough for it to pay.
std::optional<ShortSums> short_sums_for(const Factors& factors, const Target& target);

}  // namespace sureshot::cpu
