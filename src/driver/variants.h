#pragma once

#include <set>
#include <string>
#include <vector>

#include "driver/compile.h"

namespace sureshot {

/// Those of the target's extensions that these kernels use.
std::set<std::string> extensions_used(const Selection& selection, const Target& target);

/// A machine takes the last variant that it can run, so none takes one that needs all that a later one does.
void drop_shadowed(std::vector<Variant>& variants);

}  // namespace sureshot
