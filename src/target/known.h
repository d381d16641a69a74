#pragma once

#include <span>
#include <string_view>

#include "target/target.h"

namespace sureshot {

/// The targets that have a name, oldest first within an architecture. Their caches are typical ones.
std::span<const Target> known_targets();

std::string_view name_of(Architecture architecture);

}  // namespace sureshot
