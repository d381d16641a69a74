#pragma once

#include "driver/compile.h"

namespace sureshot {

/// The rate beside which the predicted times of the best target are shown; 0 if it is not known. A GPU's
/// follows from its data. A CPU's clock is no part of a target, so its peak is what the judge predicts for a
/// large matrix product.
double peak_gflops(const CompileJob& job);

}  // namespace sureshot
