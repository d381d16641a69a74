#pragma once

#include "pipeline/pipeline.h"

namespace sureshot {

/// Where speed is the goal, a step may always hold this much. A smaller arena would not be worth another
/// step.
constexpr int64_t kFreeStepBytes = 1 << 20;

/// Overwriting keeps a launch out of the step of its input's other readers. So where speed is the goal,
/// results smaller than this overwrite only after the steps are settled.
constexpr int64_t kSmallResultBytes = kFreeStepBytes / 16;

/// Moves each launch into the earliest step that it can share with independent ones: the branches of an
/// Inception block, or the cells on a diagonal of a stack of LSTMs.
///
/// No step comes to hold more than the launches did at their peak when they ran one by one, or than
/// `free_bytes`.
Pipeline group_steps(Pipeline pipeline, int64_t free_bytes);

}  // namespace sureshot
