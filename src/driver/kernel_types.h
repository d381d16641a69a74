#pragma once

#include <span>
#include <string>

#include "target/dot.h"
#include "te/kernel.h"

namespace sureshot {

/// For people to read. A product gives the types of its factors, of its total and of its result, and the
/// dot instruction that it uses, if any. Any other kernel gives those of its inputs, weights aside, and of
/// its result.
///
///     uint8 x int8 -> int32 -> uint8 by vpdpbusd
///     float32, uint8 -> uint8
std::string describe_types(const te::Kernel& kernel, std::span<const DotInstruction> dots);

}  // namespace sureshot
