#pragma once

#include "pipeline/pipeline.h"

namespace sureshot {

/// Lets each contraction of floats round its factors, unless its weights were too wide for half.
Pipeline allow_rounding(Pipeline pipeline, te::Precision precision);

}  // namespace sureshot
