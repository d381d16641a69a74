#pragma once

#include <sureshot/runtime.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::runtime {

/// Where a tensor of the caller's lies.
struct Binding {
  void* data = nullptr;
  bool on_gpu = false;
  std::shared_ptr<void> owner;  ///< of an output that the run has allocated
};

/// The position of `name`, or the size if there is none. Trying `guess` first makes the usual order cost one
/// comparison, and tells apart outputs that a model lists twice.
size_t position_of(std::string_view name, std::span<const sureshot_tensor> tensors, size_t guess);

/// Refuses as `bind_tensors` does, but asks for no data.
void check_shapes(std::string_view role, std::span<const sureshot_tensor> expected,
                  std::span<const sureshot_tensor> given);

/// Puts the data of each given tensor into `buffers`, at the position that its name has in `expected`.
/// Refuses any that is unknown, repeated, missing, unaligned, or of another type or shape. `role` is "input"
/// or "output". Allocates only to refuse.
void bind_tensors(std::string_view role, std::span<const sureshot_tensor> expected,
                  std::span<const sureshot_tensor> given, std::span<Binding> buffers);

}  // namespace sureshot::runtime
