#include "schedule/cpu/cost.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace sureshot::cpu {

int64_t epilogue_lanes(const te::Kernel& kernel, const Target& target) {
  const bool makes_bytes = kernel.output.type == DType::U8 || kernel.output.type == DType::I8;
  const te::Stage& first = kernel.program.stages.front();
  const bool sums_integers = first.reducer == te::Reducer::Sum && first.body.type() == DType::I32;
  const bool is_contiguous = kernel.output.strides.back() == 1 && kernel.output.shape.back().is_constant();
  return (makes_bytes || sums_integers) && is_contiguous ? target.vector_bytes : lanes_of(target);
}

double cycles_of(const VectorCost& cost, const Target& target, double side_by_side) {
  constexpr double kLookupCycles = 20;  // for up to a register of bytes
  constexpr double kNearCycles = 2;
  constexpr double kMissCycles = 3;  // for each lane
  return std::max(cost.operations + cost.wide, cost.loads) / kOperationsPerCycle + cost.near * kNearCycles +
         (cost.gathers - cost.near + cost.aliased * kMissCycles) * lanes_of(target) +
         cost.lookups * kLookupCycles / side_by_side;
}

double epilogue_vectors(const te::Kernel& kernel, const Target& target, int64_t tile_vectors) {
  const int64_t pieces = ceil_div(tile_vectors * lanes_of(target), epilogue_lanes(kernel, target));
  return static_cast<double>(tile_vectors) / static_cast<double>(pieces);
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
