#pragma once

#include <memory>

#include "schedule/space.h"
#include "te/forms.h"

namespace sureshot {

/// For a kernel that reads its own earlier totals: each line is walked in order, by one task of a CPU or by
/// one thread of a GPU. There is one schedule.
std::unique_ptr<Space> recurrence_space(const te::Kernel& kernel, const te::Recurrence& form, bool on_gpu);

}  // namespace sureshot
