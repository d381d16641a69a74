#pragma once

#include "te/kernel.h"

/// Kernels like a given one, at other sizes. They take kernels of fixed sizes that are not flattened, where
/// each axis of an operand still has an index of its own, and the strides stand apart from the indices.
namespace sureshot::te {

/// How an operand lies in memory, whatever its shape.
struct Arrangement {
  std::vector<int> order;     ///< of its axes, outermost first
  std::vector<int64_t> gaps;  ///< for each axis, the positions along it that are other tensors'
};

Arrangement arrangement_of(const Operand& operand);

/// For each axis, the step in which its extent can change, or 0 if it has to stay.
///
/// An axis that is divided changes by whole groups. One stays if it indexes a table, if a load that depends
/// on it cannot be proved to be in range, or if it is a lesser term of an index, as a window's taps and a
/// head's channels are.
std::vector<int64_t> granules_of(const Kernel& kernel);

/// The kernel over other extents, which differ from its own by whole granules. The far bounds of its padding
/// move along. Each operand keeps its arrangement, and ends as far past the last element that is loaded as it
/// did. Nothing if a load could then fall before an operand's start, or the kernel's form would change.
std::optional<Kernel> resized(const Kernel& kernel, std::span<const int64_t> extents);

/// The kernel for `count` times as many samples, which lie along the first axis of the result and of each
/// input that is not constant. One that sums along that axis stays as it is, as does a procedure.
Kernel batched(Kernel kernel, int64_t count);

}  // namespace sureshot::te
