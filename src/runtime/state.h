#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "artifact/manifest.h"
#include "runtime/state_memory.h"

namespace sureshot::runtime {

/// What the states of one model have in common. It lets them outlive the model.
struct StateKind {
  StateKind(const artifact::Manifest& manifest, StateMemorySource memory);

  std::vector<artifact::Tensor> inputs;
  std::vector<KeptTensor> traits;
  StateMemorySource memory;  ///< on a GPU, it keeps the device open
};

/// The tensors that one run passes on to the next. A call that would disturb another is refused.
class State {
 public:
  struct Tensor {
    bool is_fresh = true;        ///< no run has given it a value; its shape and its bytes are then 0
    std::vector<int64_t> shape;  ///< as the model has it; in memory, the row axis is outermost
    int64_t bytes = 0;
    Region present;
    Region spare;  ///< for a next value that is not written in place
  };

  explicit State(std::shared_ptr<const StateKind> kind);
  State(const State& other);
  State& operator=(const State&) = delete;
  ~State() = default;

  const StateKind* kind() const { return kind_.get(); }

  void truncate(int64_t length);
  void reset();

  /// A run holds this for as long as it uses the tensors.
  std::unique_lock<std::shared_mutex> claim();
  std::span<Tensor> tensors() { return tensors_; }
  std::span<const Tensor> tensors() const { return tensors_; }

 private:
  void require_length(int64_t length) const;

  std::shared_ptr<const StateKind> kind_;  // first, as the tensors' memory needs it
  std::vector<Tensor> tensors_;
  mutable std::shared_mutex users_;
};

}  // namespace sureshot::runtime
