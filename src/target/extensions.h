// Extensions are the features that a named target adds to its level, as x86-64-v4-vnni does to x86-64-v4.
// They serve narrow products alone, so most code runs on every machine of the level, and must not demand
// them.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "target/target.h"

namespace sureshot {

bool is_extension(std::string_view feature);

/// The target with no extensions but those that are `used`. If it has a known target's name, it takes that of
/// the least one that has all its features.
Target narrowed(Target target, const std::set<std::string>& used);

inline Target level_of(const Target& target) { return narrowed(target, {}); }

bool has_feature(const Target& target, std::string_view feature);

/// Whether a machine that runs code for `target` also runs that for `other`.
bool covers(const Target& target, const Target& other);

}  // namespace sureshot
