#pragma once

#include <random>

#include "te/kernel.h"

/// Draws sizes for a layer's kernel, which is not flattened. One that allows no others comes back as it is.
namespace sureshot::tuner {

/// Each extent is scaled by a log-normal factor. Equal extents mostly stay equal, and widths, which run along
/// memory, mostly stay as round as they were.
te::Kernel with_nearby_sizes(const te::Kernel& kernel, std::mt19937_64& random);

/// Each extent is uniform over the range that networks have, among the kernels that are affordable.
te::Kernel with_uniform_sizes(const te::Kernel& kernel, std::mt19937_64& random);

/// The kernel, shrunk if it would take long to time: first in pixels or tokens while they are plenty, then in
/// its longest axis. Nothing if that does not suffice.
std::optional<te::Kernel> affordable(te::Kernel kernel);

/// Roughly how long it takes, in multiply-adds.
double work_of(const te::Kernel& kernel);

}  // namespace sureshot::tuner
