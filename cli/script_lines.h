#pragma once

#include <string>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::cli {

/// A manifest's script for people to read, with steps in place of segments. Nothing if it only runs kernels.
///
///     require 1 <= length    # or else node "pool": the window does not fit
///     run step 0, to find "found"
///     if found > 0:
///       run steps 1 to 4
std::vector<std::string> lines_of_script(const artifact::Manifest& manifest);

}  // namespace sureshot::cli
