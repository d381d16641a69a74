#pragma once

#include "tuner/api/toolchain.h"
#include "tuner/predictor.h"

namespace sureshot::tuner {

/// Times built-in kernels on this machine until the time is up, and adapts the shipped predictor to that.
Predictor calibrate(const CalibrateRequest& request);

}  // namespace sureshot::tuner
