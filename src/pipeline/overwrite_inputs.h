#pragma once

#include "pipeline/pipeline.h"

namespace sureshot {

/// Lets a result take the memory of an input that dies in its launch, where each element of that input goes
/// only into the element of the result at its own address, or into the totals of its own row.
///
///     y = relu(conv(x) + skip)   y overwrites skip
///     y = softmax(x)             y overwrites x
///
/// Every sketch stores an element once, after the loads that go into it, so this holds for any schedule. The
/// input's other readers must lie in earlier steps. Results under `least_bytes` are left alone.
Pipeline overwrite_inputs(Pipeline pipeline, int64_t least_bytes = 0);

}  // namespace sureshot
