#pragma once

#include "artifact/manifest.h"
#include "runtime/client/state.h"

namespace sureshot::cli {

/// A state that has one length before each of the runs that `bench` times.
class BenchState {
 public:
  /// It is fresh; null for a model that has no state.
  BenchState(const client::Model& model, const artifact::Manifest& manifest)
      : model_(model), manifest_(manifest), state_(client::state_for(model)) {}

  sureshot_state* get() const { return state_.get(); }
  int64_t length() const { return length_; }

  /// Runs the model on seeded inputs until the state has the length that these symbols give it.
  void fill(std::span<const int64_t> symbols);

  /// Takes back the rows of the runs since. A state that has no length just goes on.
  void rewind();

 private:
  const client::Model& model_;
  const artifact::Manifest& manifest_;
  client::State state_;
  int64_t length_ = 0;
};

}  // namespace sureshot::cli
