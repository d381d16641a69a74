#pragma once

#include "runtime/client/client.h"

namespace sureshot::client {

struct FreeOutput {
  void operator()(sureshot_tensor* output) const;
};

/// A result in the library's memory. One on a GPU must go before its model.
using Output = std::unique_ptr<sureshot_tensor, FreeOutput>;

/// The model's outputs, in its order. `state` is null for a model that has none.
std::vector<Output> run_allocating(const Model& model, std::span<const sureshot_tensor> inputs,
                                   sureshot_state* state, bool on_gpu = false);

}  // namespace sureshot::client
