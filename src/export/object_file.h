#pragma once

#include <span>
#include <string>

#include "target/target.h"

namespace sureshot::project {

/// A relocatable ELF file with the code, on a page of its own, under one hidden symbol.
std::string object_file(std::span<const std::byte> code, Architecture architecture,
                        const std::string& symbol);

}  // namespace sureshot::project
