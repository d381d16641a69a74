#pragma once

#include <sureshot/runtime.h>

#include "runtime/tensors.h"

namespace sureshot::runtime {

/// An output for the caller to keep. It owns the binding's memory, and a copy of that name and shape.
sureshot_tensor make_result(const sureshot_tensor& like, Binding binding);

/// Frees and clears one, unless it is clear. `on_gpu` stays, so that it can serve the next run.
void free_result(sureshot_tensor& result) noexcept;

}  // namespace sureshot::runtime
