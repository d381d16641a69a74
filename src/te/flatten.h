#pragma once

#include "te/kernel.h"

namespace sureshot::te {

/// Brings a kernel to the canonical form that sketches match and records keep. It touches the same memory.
///
/// - Each input is one-dimensional, and is loaded at its address.
/// - An axis that indices divide is split, so that a reshape or a group leaves them affine.
/// - Axes that are contiguous in every operand are merged, and those of extent 1 are dropped.
/// - The output's axes come first, outermost in memory first; there is at least one. The others follow,
///   likewise for the inputs.
///
/// The stages must share one loop nest: each is read at its own axes. A procedure keeps its axes.
Kernel flatten(const Kernel& kernel);

}  // namespace sureshot::te
