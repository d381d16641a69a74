#pragma once

#include <span>
#include <string_view>

#include "target/target.h"

namespace sureshot {

/// The targets that have a name, from the least to the best within an architecture. Their caches are
/// typical ones. Each is a level, such as x86-64-v3, or a level with extensions for narrow products.
std::span<const Target> known_targets();

std::string_view name_of(Architecture architecture);

}  // namespace sureshot
