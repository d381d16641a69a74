#include "runtime/state.h"

#include <algorithm>

#include "artifact/state.h"
#include "support/error.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

template <typename Lock>
Lock lock_or_refuse(std::shared_mutex& users) {
  Lock lock(users, std::try_to_lock);
  if (!lock) refuse("the state is in use by another call; give each thread a state of its own");
  return lock;
}

}  // namespace

StateKind::StateKind(const artifact::Manifest& manifest, StateMemorySource memory)
    : inputs(kept_inputs(manifest).begin(), kept_inputs(manifest).end()),
      traits(manifest.state.tensors),
      memory(std::move(memory)) {}

State::State(std::shared_ptr<const StateKind> kind) : kind_(std::move(kind)) {
  for (const artifact::Tensor& input : kind_->inputs)
    tensors_.emplace_back().shape.resize(input.shape.size());
}

State::State(const State& other) : State(other.kind_) {
  const auto lock = lock_or_refuse<std::shared_lock<std::shared_mutex>>(other.users_);
  const std::unique_ptr<StateMemory> memory = kind_->memory();
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& original = other.tensors_[i];
    tensors_[i] = {original.is_fresh, original.shape, original.bytes};
    if (original.bytes > 0) memory->reserve(tensors_[i].present, 0, original.bytes, kind_->inputs[i].name);
  }
  // Only now, so that a lack of memory leaves no copy under way.
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& copy = tensors_[i];
    if (copy.bytes > 0) memory->copy(copy.present.data, other.tensors_[i].present.data, copy.bytes);
  }
  memory->wait();
}

std::unique_lock<std::shared_mutex> State::claim() {
  return lock_or_refuse<std::unique_lock<std::shared_mutex>>(users_);
}

void State::truncate(int64_t length) {
  const auto lock = claim();
  require_length(length);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!kind_->traits[i].has_length) continue;
    int64_t& rows = tensors_[i].shape[kind_->traits[i].row_axis];
    if (rows > length) tensors_[i].bytes = tensors_[i].bytes / rows * length;
    rows = length;
  }
}

void State::require_length(int64_t length) const {
  if (std::ranges::none_of(kind_->traits, &KeptTensor::has_length))
    refuse("this state has no length to truncate, as no run appends to it; reset it, or go back to a copy");
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const auto [row_axis, has_length, is_recurrent] = kind_->traits[i];
    if (is_recurrent) {
      refuse(
          "the state's {} has no length, yet depends on earlier runs, so it cannot be truncated; go back to "
          "a copy",
          in_quotes(kind_->inputs[i].name));
    }
    if (has_length && (length < 0 || length > tensors_[i].shape[row_axis]))
      refuse("the state has a length of {}, so it cannot be truncated to {}", tensors_[i].shape[row_axis],
             length);
  }
}

void State::reset() {
  const auto lock = claim();
  for (Tensor& tensor : tensors_) {
    tensor.is_fresh = true;
    std::ranges::fill(tensor.shape, 0);
    tensor.bytes = 0;
  }
}

}  // namespace sureshot::runtime
