#pragma once

#include "schedule/footprint.h"
#include "target/target.h"

/// The parts of the analytical estimate that sketches share. It describes a nominal core, in cycles; the
/// predictor learns how real ones differ.
namespace sureshot::cpu {

constexpr double kCyclesPerMicrosecond = 3000;
constexpr double kOperationsPerCycle = 2;  ///< vector multiply-adds, and likewise loads
constexpr double kInstructionsPerCycle = 4;
constexpr double kLatency = 4;  ///< of a multiply-add
constexpr double kMemoryBytesPerCycle = 4;
constexpr double kTaskCycles = 30;

inline int64_t lanes_of(const Target& target) { return target.vector_bytes / size_of(DType::F32); }

/// How many results an epilogue takes at once. A quantised layer's is a long chain of dependent instructions
/// after a short sum, and may end by packing several registers into one. So it takes several side by side.
int64_t epilogue_lanes(const te::Kernel& kernel, const Target& target);

/// For one vector of so many that are computed at once.
double cycles_of(const VectorCost& cost, const Target& target, double side_by_side = 1);
/// How many vectors the epilogue of a tile that is so many wide takes at once, on average.
double epilogue_vectors(const te::Kernel& kernel, const Target& target, int64_t tile_vectors);

/// Cycles to read `bytes` that were last touched `working_set` bytes ago.
double reload_cycles(double bytes, double working_set, const Target& target);

/// Cycles to touch each byte once: constants from memory, the rest from where they fit.
double cycles_of(const Footprint& footprint, const Target& target);

/// Two activities that mostly overlap.
double overlapped(double a, double b);

}  // namespace sureshot::cpu
