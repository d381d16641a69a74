#pragma once

#include "target/caches.h"
#include "target/target.h"

namespace sureshot {

/// What this machine says about itself.
struct Probe {
  Architecture architecture = Architecture::X86_64;
  std::vector<std::string> features;  ///< those that both the CPU and the operating system support
  std::optional<CacheBytes> caches;   ///< the running core's, if it tells them and others may be like it
};

/// Each architecture defines this in a file of its own.
Probe probe_host();

}  // namespace sureshot
