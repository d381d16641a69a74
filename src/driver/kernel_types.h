#pragma once

#include <string>

#include "te/kernel.h"

namespace sureshot {

/// Whether a kernel has numbers of fewer than 32 bits, in memory or as it computes.
bool is_narrow(const te::Kernel& kernel);

/// For people to read. A product gives the types of its factors, of its total and of its result. Any other
/// kernel gives those of its inputs, weights aside, and of its result.
///
///     uint8 x int8 -> int32 -> uint8
///     float32, uint8 -> uint8
std::string describe_types(const te::Kernel& kernel);

}  // namespace sureshot
