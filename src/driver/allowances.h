#pragma once

#include "driver/compile.h"
#include "passes/choose_algorithms.h"
#include "passes/narrow_weights.h"

/// What a job's targets and precision allow the passes to do.
namespace sureshot {

const Target& best_target(const CompileJob& job);

Algorithms algorithms_for(const CompileJob& job);
Narrowing narrowing_for(const CompileJob& job);

}  // namespace sureshot
