#pragma once

#include <cstdint>

namespace sureshot::runtime {

/// The number that one run's random operators start from. Any thread may call it.
uint64_t next_seed();

/// From now on, those numbers follow from this one alone. Until then they come from the system, so they
/// differ between processes, forked ones too.
void set_seed(uint64_t seed);

}  // namespace sureshot::runtime
