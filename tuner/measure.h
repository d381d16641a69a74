#pragma once

#include <span>
#include <vector>

#include "tuner/records.h"

namespace sureshot::tuner {

/// Compiles a kernel's schedules for this machine, checks each one's result, and times them in turn on its
/// GPU or on one thread, `rounds` times over, with the weights cold. A record holds a schedule's least time.
/// One that is three times slower than the best is not timed again.
std::vector<Record> measure(const te::Kernel& kernel, std::span<const Schedule> schedules,
                            const Target& target, int rounds, bool emulate);

}  // namespace sureshot::tuner
