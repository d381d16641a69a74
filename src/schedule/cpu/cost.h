#pragma once

#include "target/target.h"
#include "te/kernel.h"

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

/// What computing an expression takes for one vector along an axis.
struct VectorCost {
  double operations = 0;
  double loads = 0;
  double gathers = 0;  ///< loads that are neither contiguous nor the same in each lane

  VectorCost& operator+=(const VectorCost& other);
  double cycles(const Target& target) const;
};

VectorCost cost_of(const te::Expr& expr, int axis);

/// Cycles to read `bytes` that were last touched `working_set` bytes ago.
double reload_cycles(double bytes, double working_set, const Target& target);

/// The bytes that a kernel touches.
struct Footprint {
  double constants = 0;
  double inputs = 0;
  double output = 0;

  /// Cycles to touch each once: constants from memory, the rest from where they fit.
  double cycles(const Target& target) const;
};

Footprint footprint_of(const te::Kernel& kernel);

/// Two activities that mostly overlap.
double overlapped(double a, double b);

}  // namespace sureshot::cpu
