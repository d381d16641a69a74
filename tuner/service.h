#pragma once

#include <string>

namespace sureshot::tuner {

/// As `Toolchain::answer`.
std::string answer(const std::string& request);

}  // namespace sureshot::tuner
