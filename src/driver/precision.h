#pragma once

#include "target/target.h"
#include "te/kernel.h"

namespace sureshot {

/// What a target makes of the least precision that the user allows: one that it has, and no lower.
te::Precision precision_on(const Target& target, te::Precision allowed);

/// To what the target's contractions may round their factors as they multiply them. Only tensor cores do; on
/// a CPU, all rounding is written in the expressions.
te::Precision rounding_on(const Target& target, te::Precision precision);

}  // namespace sureshot
