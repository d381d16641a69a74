#include "runtime/state_update.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"
#include "support/text.h"

namespace sureshot::runtime {
namespace {

/// A failing lookup still reads the first row of an empty tensor.
int64_t bytes_if_not_empty(const sureshot_tensor& tensor, DType type) {
  int64_t bytes = size_of(type);
  for (const int64_t size : std::span(tensor.shape, tensor.rank))
    bytes = checked_mul(bytes, std::max<int64_t>(size, 1));
  return bytes;
}

}  // namespace

StateUpdate::StateUpdate(const artifact::Manifest& manifest, Sizes& sizes, KeptBuffers& buffers,
                         std::unique_ptr<StateMemory> memory)
    : sizes_(sizes),
      memory_(std::move(memory)),
      writes_(segments_of(manifest).size()),
      uses_(manifest.state.tensors.size()),
      saved_(buffers.add("the copy of what a run overwrites in its state")) {
  FormulaTable& formulas = sizes.formulas();
  for (const auto& [segment, tensor, in_place, begin, end] : manifest.state.writes)
    writes_[segment].push_back({tensor, in_place, formulas.add(begin), formulas.add(end)});
}

void StateUpdate::attach(State* state) {
  state_ = state;
  undos_.clear();
}

void StateUpdate::begin_run() {
  for (size_t i = 0; i < uses_.size(); ++i) {
    State::Tensor& tensor = state_->tensors()[i];
    const sureshot_tensor& input = sizes_.kept_inputs()[i];
    const auto bytes = static_cast<int64_t>(input.bytes);
    if (bytes == 0) {
      memory_->reserve(tensor.present, 0, bytes_if_not_empty(input, state_->kind()->inputs[i].dtype),
                       name_of(i));
    } else if (tensor.is_fresh) {
      memory_->reserve_zeros(tensor.present, bytes, name_of(i));
    }
    uses_[i] = {.input = tensor.present.data, .input_bytes = bytes};
  }
}

void StateUpdate::prepare(int segment) {
  const FormulaTable& formulas = sizes_.formulas();
  for (const auto& [tensor, in_place, begin, end] : writes_[segment]) {
    if (!in_place) {
      write_to_spare(tensor, formulas[end]);
    } else if (formulas[begin] < formulas[end]) {
      write_in_place(tensor, formulas[begin], formulas[end]);
    }
  }
}

void StateUpdate::write_in_place(int tensor, int64_t begin, int64_t end) {
  State::Tensor& kept = state_->tensors()[tensor];
  Use& use = uses_[tensor];
  if (begin < 0 || begin > use.input_bytes) {
    refuse("this run would write to the state's {} at byte {}, and that has {} bytes",
           in_quotes(name_of(tensor)), begin, use.input_bytes);
  }
  memory_->reserve(kept.present, use.input_bytes, end, name_of(tensor));
  use.input = kept.present.data;
  use.input_bytes = std::max(use.input_bytes, end);
  if (begin < kept.bytes) save({tensor, begin, std::min(end, kept.bytes) - begin});
}

void StateUpdate::write_to_spare(int tensor, int64_t bytes) {
  Region& spare = state_->tensors()[tensor].spare;
  Use& use = uses_[tensor];
  memory_->reserve(spare, use.output_bytes, std::max<int64_t>(bytes, 0), name_of(tensor));
  use.output = spare.data;
  use.output_bytes = std::max(use.output_bytes, bytes);
}

void StateUpdate::save(const Undo& undo) {
  const int64_t end = saved_.size();
  saved_.grow_to(end + undo.bytes);
  memory_->copy(saved_at(end), state_->tensors()[undo.tensor].present.data + undo.offset, undo.bytes);
  undos_.push_back(undo);
}

void StateUpdate::check() const {
  for (size_t i = 0; i < uses_.size(); ++i) {
    const sureshot_tensor& output = sizes_.kept_outputs()[i];
    const int64_t filled = uses_[i].output != nullptr ? uses_[i].output_bytes : uses_[i].input_bytes;
    if (static_cast<int64_t>(output.bytes) > filled) {
      refuse("the artifact is faulty: a run has filled {} of the {} bytes of the output {}", filled,
             output.bytes, in_quotes(output.name));
    }
  }
}

void StateUpdate::commit() noexcept {
  constexpr int64_t kNegligibleBytes = 64 << 10;
  for (size_t i = 0; i < uses_.size(); ++i) {
    State::Tensor& tensor = state_->tensors()[i];
    const sureshot_tensor& output = sizes_.kept_outputs()[i];
    if (uses_[i].output != nullptr && output.bytes > 0) {
      std::swap(tensor.present, tensor.spare);
    } else if (tensor.spare.capacity > kNegligibleBytes) {
      tensor.spare = {};  // what is replaced only now and then, as an encoder's cache, is not held twice
    }
    if (output.bytes == 0) continue;
    tensor.is_fresh = false;
    std::copy_n(output.shape, output.rank, tensor.shape.begin());
    tensor.bytes = static_cast<int64_t>(output.bytes);
  }
}

void StateUpdate::roll_back() {
  if (undos_.empty()) return;
  int64_t position = 0;
  for (const Undo& undo : undos_) position += undo.bytes;
  for (; !undos_.empty(); undos_.pop_back()) {
    const auto [tensor, offset, bytes] = undos_.back();
    position -= bytes;
    memory_->copy(state_->tensors()[tensor].present.data + offset, saved_at(position), bytes);
  }
  memory_->wait();
}

void StateUpdate::list_addresses(std::vector<int64_t>& addresses) const {
  for (const Use& use : uses_)
    addresses.insert(addresses.end(),
                     {std::bit_cast<int64_t>(use.input), std::bit_cast<int64_t>(use.output)});
}

}  // namespace sureshot::runtime
