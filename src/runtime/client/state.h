#pragma once

#include "runtime/client/client.h"

namespace sureshot::client {

struct FreeState {
  void operator()(sureshot_state* state) const { sureshot_free_state(state); }
};

using State = std::unique_ptr<sureshot_state, FreeState>;

State new_state(const Model& model);
/// Null for a model that has none.
State state_for(const Model& model);
State copy_of(const State& state);

}  // namespace sureshot::client
