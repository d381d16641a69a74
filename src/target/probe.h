#pragma once

#include <array>

#include "target/target.h"

namespace sureshot {

/// What this machine says about itself.
struct Probe {
  Architecture architecture = Architecture::X86_64;
  std::vector<std::string> features;     ///< those that both the CPU and the operating system support
  std::array<int64_t, 3> cache_bytes{};  ///< for data, from L1 to L3; 0 where it does not say
};

/// Each architecture defines this in a file of its own.
Probe probe_host();

}  // namespace sureshot
