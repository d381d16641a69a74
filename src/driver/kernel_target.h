#pragma once

#include "target/target.h"
#include "te/kernel.h"

namespace sureshot {

/// The target under which a kernel is known to records and to users' pickers. One that no extension can
/// serve, such as a float32 product, is for the target's level, so that its records hold for all targets of
/// that level.
Target target_for(const te::Kernel& kernel, const Target& target);

}  // namespace sureshot
