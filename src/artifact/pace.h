#pragma once

#include "artifact/manifest.h"

namespace sureshot::artifact {

struct Pace {
  double nanoseconds_each = 0;  ///< 0 if it is not known

  /// At least 1 if it is known.
  int32_t nanoseconds_for(int64_t amount) const;
};

/// What a launch's time on one thread grows with, and how fast. That follows roughly from the time predicted
/// at the usual sizes, and serves to tell the steps that are too brief to share among threads.
struct Work {
  Dim amount;
  Pace pace;
};

Work work_of(const Kernel& kernel);

}  // namespace sureshot::artifact
