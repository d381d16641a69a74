#include "runtime/client/state.h"

namespace sureshot::client {

State new_state(const Model& model) {
  sureshot_state* state = nullptr;
  check(sureshot_new_state(model.get(), &state));
  return State(state);
}

State state_for(const Model& model) { return sureshot_has_state(model.get()) ? new_state(model) : nullptr; }

State copy_of(const State& state) {
  sureshot_state* copy = nullptr;
  check(sureshot_copy_state(state.get(), &copy));
  return State(copy);
}

}  // namespace sureshot::client
