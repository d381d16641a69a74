#include "schedule/cpu/cost.h"

#include <algorithm>

namespace sureshot::cpu {

double cycles_of(const VectorCost& cost, const Target& target) {
  return std::max(cost.operations, cost.loads) / kOperationsPerCycle + cost.gathers * lanes_of(target);
}

double reload_cycles(double bytes, double working_set, const Target& target) {
  if (working_set <= target.l1_bytes) return 0;
  if (working_set <= target.l2_bytes) return bytes / 32;
  return bytes / (working_set <= target.l3_bytes / 2.0 ? 14 : kMemoryBytesPerCycle);
}

double cycles_of(const Footprint& footprint, const Target& target) {
  const double activations = footprint.inputs + footprint.output;
  return footprint.constants / kMemoryBytesPerCycle + reload_cycles(activations, activations, target);
}

double overlapped(double a, double b) { return std::max(a, b) + 0.3 * std::min(a, b); }

}  // namespace sureshot::cpu
