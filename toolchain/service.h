#pragma once

#include <string>

namespace sureshot::toolchain {

/// One call of `sureshot.tuner`, and its result, both in JSON.
std::string answer(const std::string& request);

}  // namespace sureshot::toolchain
