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

double cycles_of(const VectorCost& cost, const Target& target);

/// Cycles to read `bytes` that were last touched `working_set` bytes ago.
double reload_cycles(double bytes, double working_set, const Target& target);

/// Cycles to touch each byte once: constants from memory, the rest from where they fit.
double cycles_of(const Footprint& footprint, const Target& target);

/// Two activities that mostly overlap.
double overlapped(double a, double b);

}  // namespace sureshot::cpu
