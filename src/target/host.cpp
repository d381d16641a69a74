#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "target/known.h"
#include "target/probe.h"

namespace sureshot {
namespace {

/// Probed once: in a virtual machine every cpuid traps.
const Probe& host() {
  static const Probe probe = probe_host();
  return probe;
}

}  // namespace

// The host takes a named target's features and no more, so its artifacts run on every machine that has those.
Target host_target() {
  const Target* best = nullptr;
  for (const Target& known : known_targets()) {
    if (missing_on_host(known).empty()) best = &known;
  }
  if (best == nullptr) {
    refuse("this CPU is older than every target: it has only {}", fmt::join(host().features, ", "));
  }

  Target target = *best;
  static const CacheBytes caches = choose_caches("/sys/devices/system/cpu", host().caches);
  const auto [l1, l2, l3] = caches;
  if (l1 > 0 && l2 >= l1) {
    target.l1_bytes = l1;
    target.l2_bytes = l2;
    target.l3_bytes = std::max(l2, l3);  // without an L3, the L2 is the last level
  }
  return target;
}

std::vector<std::string> missing_on_host(const Target& target) {
  if (target.architecture != host().architecture) return {std::string(name_of(target.architecture))};
  std::vector<std::string> missing;
  for (const std::string& feature : target.features) {
    if (std::ranges::count(host().features, feature) == 0) missing.push_back(feature);
  }
  return missing;
}

}  // namespace sureshot
