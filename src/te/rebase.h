#pragma once

#include "te/kernel.h"

namespace sureshot::te {

/// A kernel with its symbols numbered from the first of them, and named only by that number and their ranges.
/// Kernels that are then equal can share their code, though each has sizes of its own: a detector sorts the
/// boxes of each class, and each class has its own count.
struct Rebased {
  Kernel kernel;
  int first_symbol = 0;
};

Rebased rebase(Kernel kernel);

}  // namespace sureshot::te
