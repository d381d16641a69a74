#ifdef __aarch64__

#include <fmt/core.h>
#include <sys/auxv.h>

#include <fstream>

#include "target/probe.h"

namespace sureshot {
namespace {

std::vector<std::string> probe_features() {
  const uint64_t capabilities = getauxval(AT_HWCAP);
  std::vector<std::string> features;
  if ((capabilities & HWCAP_FP) != 0) features.emplace_back("fp-armv8");
  if ((capabilities & HWCAP_ASIMD) != 0) features.emplace_back("neon");
  return features;
}

/// Only the kernel may read the registers that describe the caches.
std::array<int64_t, 3> probe_caches() {
  std::array<int64_t, 3> bytes{};
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    size_t level = 0;
    std::string type;
    int64_t kibibytes = 0;
    if (!(std::ifstream(folder + "level") >> level)) return bytes;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kibibytes;
    if (type != "Instruction" && level >= 1 && level <= bytes.size()) bytes[level - 1] = kibibytes * 1024;
  }
}

}  // namespace

Probe probe_host() { return {Architecture::AArch64, probe_features(), probe_caches()}; }

}  // namespace sureshot

#endif
