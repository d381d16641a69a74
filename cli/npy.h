#pragma once

#include "cli/array.h"

namespace sureshot::cli {

/// Decodes NumPy's .npy format, of any version, order and byte order. The array has no name yet. Refuses
/// elements that are not numbers.
Array decode_npy(std::span<const std::byte> bytes);

std::vector<std::byte> encode_npy(const Array& array);

}  // namespace sureshot::cli
