#pragma once

#include <span>
#include <vector>

#include "memory/placer.h"

namespace sureshot::memory {

/// A size for each buffer.
using Sample = std::vector<int64_t>;

/// A few orders, with which a `Placer` comes close to the lower bound at all the samples.
///
/// No one order suits all sizes: attention's scores are the least of a short text's tensors, and the most of
/// a long one's. So it begins with the best for the first sample, and then adds one for the sample that fares
/// worst, for as long as that helps.
std::vector<Order> choose_orders(std::span<const Life> lives, std::span<const Sample> samples);

}  // namespace sureshot::memory
