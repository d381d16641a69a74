#ifdef __aarch64__

#include <sys/auxv.h>

#include "target/probe.h"

namespace sureshot {
namespace {

std::vector<std::string> probe_features() {
  const uint64_t capabilities = getauxval(AT_HWCAP);
  const uint64_t more = getauxval(AT_HWCAP2);
  std::vector<std::string> features;
  if ((capabilities & HWCAP_FP) != 0) features.emplace_back("fp-armv8");
  if ((capabilities & HWCAP_ASIMD) != 0) features.emplace_back("neon");
  if ((capabilities & HWCAP_ASIMDDP) != 0) features.emplace_back("dotprod");
  if ((more & HWCAP2_I8MM) != 0) features.emplace_back("i8mm");
  if ((more & HWCAP2_BF16) != 0) features.emplace_back("bf16");
  return features;
}

}  // namespace

// Only the kernel may read the registers that describe the caches.
Probe probe_host() { return {Architecture::AArch64, probe_features(), std::nullopt}; }

}  // namespace sureshot

#endif
