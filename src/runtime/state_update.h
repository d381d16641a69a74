#pragma once

#include <memory>
#include <vector>

#include "artifact/manifest.h"
#include "runtime/growing_buffer.h"
#include "runtime/sizes.h"
#include "runtime/state.h"

namespace sureshot::runtime {

/// What a context's runs do to their states, each as a transaction.
///
/// A state's shapes change only in `commit`. So rows that a run appends, and values that it writes to a spare
/// region, need no undoing. Bytes that it overwrites are saved first.
class StateUpdate {
 public:
  /// The first three arguments outlive it. The memory works in order with the context's launches.
  StateUpdate(const artifact::Manifest& manifest, Sizes& sizes, KeptBuffers& buffers,
              std::unique_ptr<StateMemory> memory);

  /// For the next run, which has claimed it. Null if the model has none.
  void attach(State* state);
  /// Once the inputs' sizes are known, and after that of the buffers.
  void begin_run();
  /// Makes room for what the segment writes.
  void prepare(int segment);
  /// After a good run, refuses if an output has more bytes than were written.
  void check() const;
  void commit() noexcept;
  void roll_back();

  /// Where a kept tensor's input or output lies. The reference stays valid, and up to date.
  void* const& base_of(artifact::Space space, size_t tensor) const {
    return space == artifact::Space::Input ? uses_[tensor].input : uses_[tensor].output;
  }
  /// Adds all those addresses.
  void list_addresses(std::vector<int64_t>& addresses) const;

 private:
  struct Write {
    int tensor;
    bool in_place;
    FormulaTable::Cell begin;
    FormulaTable::Cell end;
  };
  /// A kept tensor in this run.
  struct Use {
    void* input = nullptr;
    void* output = nullptr;   // null unless it is written to the spare region
    int64_t input_bytes = 0;  // that are filled
    int64_t output_bytes = 0;
  };
  /// Bytes of a tensor. They lie in `saved_`, end to end.
  struct Undo {
    int tensor;
    int64_t offset;
    int64_t bytes;
  };

  const std::string& name_of(size_t tensor) const { return state_->kind()->inputs[tensor].name; }
  void write_in_place(int tensor, int64_t begin, int64_t end);
  void write_to_spare(int tensor, int64_t bytes);
  void save(const Undo& undo);
  std::byte* saved_at(int64_t offset) const { return static_cast<std::byte*>(saved_.data()) + offset; }

  Sizes& sizes_;
  std::unique_ptr<StateMemory> memory_;
  std::vector<std::vector<Write>> writes_;  // of each segment
  State* state_ = nullptr;
  std::vector<Use> uses_;
  std::vector<Undo> undos_;
  GrowingBuffer& saved_;
};

}  // namespace sureshot::runtime
