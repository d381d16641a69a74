#pragma once

#include "te/kernel.h"

/// What a kernel computes and touches, whatever the machine.
namespace sureshot {

/// What computing an expression takes for one vector along an axis.
struct VectorCost {
  double operations = 0;
  double wide = 0;  ///< further ones on a CPU: on masks, on indices that are no mere strides, and on float64
  double loads = 0;
  double gathers = 0;  ///< loads that are neither contiguous nor the same in each lane
  double near = 0;     ///< those of the gathers that a CPU takes from a few vectors
  double aliased = 0;  ///< and those whose lanes all fall into a few sets of its caches
  double lookups = 0;  ///< of bytes by bytes, which on a CPU are no gathers but shuffles

  VectorCost& operator+=(const VectorCost& other);
  double accesses() const { return loads + gathers + lookups; }
};

VectorCost cost_of(const te::Expr& expr, int axis);

/// Of storing a vector of a flat kernel's result. One that is scattered counts as a gather, or as the share
/// of one that a short axis fills.
VectorCost store_cost(const te::Kernel& kernel, int axis, int64_t lanes);

/// The bytes that a kernel touches.
struct Footprint {
  double constants = 0;
  double inputs = 0;
  double output = 0;

  double total() const { return constants + inputs + output; }
};

Footprint footprint_of(const te::Kernel& kernel);

}  // namespace sureshot
