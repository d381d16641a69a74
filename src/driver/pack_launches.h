#pragma once

#include "codegen/cuda/packed.h"
#include "pipeline/select.h"

namespace sureshot {

/// Launches of one step that a GPU starts as one.
struct LaunchGroup {
  std::vector<size_t> launches;
  codegen::cuda::Pack pack;  ///< of their functions
};

/// Every launch, in groups of one or more. Those with barriers need blocks of one size to share a launch. One
/// that fills half of the GPU stays alone, as it would have to give up occupancy; so does one that checks
/// indices, so that its error names its own nodes.
std::vector<LaunchGroup> pack_launches(const Pipeline& pipeline, const Selection& selection, const Gpu& gpu);

}  // namespace sureshot
