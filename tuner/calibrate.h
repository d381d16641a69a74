#pragma once

#include <functional>

#include "target/target.h"
#include "tuner/predictor.h"

namespace sureshot::tuner {

/// Times built-in kernels on this machine until the time is up, and adapts the shipped predictor to that.
/// `report`, which may be empty, is told after each kernel how far it has come.
Predictor calibrate(const Target& target, double minutes,
                    const std::function<void(int64_t timings, double seconds_left)>& report);

}  // namespace sureshot::tuner
