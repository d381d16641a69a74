#pragma once

#include <memory>

#include "schedule/space.h"
#include "te/forms.h"

namespace sureshot {

/// The one schedule of a procedure, which is its own loops. A CPU's task takes some lines, and has vectors of
/// so many `lanes`. Without those it is for a GPU, and each thread takes a line.
std::unique_ptr<Space> sequential_space(const te::Kernel& kernel, const te::Sequential& form,
                                        std::optional<int64_t> lanes);

}  // namespace sureshot
