#pragma once

#include <sureshot/runtime.h>

#include <span>
#include <string_view>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::runtime {

/// The tensors as the C API shows them, without data. The result points into `tensors`.
std::vector<sureshot_tensor> describe(const std::vector<artifact::Tensor>& tensors);

/// Puts the data of each given tensor into `buffers`, at the position that its name has in `expected`.
/// Refuses any that is unknown, repeated, missing, unaligned, or of another type or shape. `role` is "input"
/// or "output". Allocates only to refuse.
void bind_tensors(std::string_view role, std::span<const sureshot_tensor> expected,
                  std::span<const sureshot_tensor> given, std::span<void*> buffers);

}  // namespace sureshot::runtime
