#pragma once

#include "passes/pipeline.h"

namespace sureshot {

/// Moves each launch into the earliest step that it can share with independent ones: the branches of an
/// Inception block, or the cells on a diagonal of a stack of LSTMs.
///
/// No step comes to hold more than the launches did at their peak when they ran one by one, or than
/// `free_bytes`.
Pipeline group_steps(Pipeline pipeline, int64_t free_bytes);

}  // namespace sureshot
