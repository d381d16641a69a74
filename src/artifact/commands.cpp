#include "artifact/commands.h"

#include <algorithm>
#include <map>

#include "support/arithmetic.h"

namespace sureshot::artifact {
namespace {

constexpr int64_t kSlots = 4;
constexpr int64_t kAlignment = 256;

// The first events are the slots'. After this one come those of the launches that a copy waits for.
constexpr int64_t kCopiedEvent = kSlots;

int64_t padded_bytes(const CudaCode& code) {
  int64_t sum = 0;
  for (const Upload& upload : code.uploads) sum = checked_add(sum, round_up(upload.bytes, kAlignment));
  return sum;
}

int64_t slot_bytes(const CudaCode& code) {
  constexpr int64_t kLeast = int64_t{16} << 10;
  constexpr int64_t kMost = int64_t{1} << 20;
  return std::clamp(round_up(padded_bytes(code) / 8 / kSlots, kAlignment), kLeast, kMost);
}

class CommandWriter {
 public:
  explicit CommandWriter(const Manifest& manifest)
      : code_(manifest.cuda.value()),
        launches_(std::ssize(manifest.kernels)),
        slot_bytes_(slot_bytes(code_)) {
    for (const Upload& upload : code_.uploads)
      event_after_.try_emplace(upload.after, kCopiedEvent + 1 + std::ssize(event_after_));
  }

  Commands run() && {
    record_progress();
    const Upload* last = nullptr;
    for (const Upload& upload : code_.uploads) {
      if (last != nullptr && last->before != upload.before) await_copies();
      launch_up_to(upload.before);
      if (last == nullptr || last->after != upload.after)
        add(Await{Lane::Copies, event_after_[upload.after]});
      copy(upload);
      last = &upload;
    }
    if (position_ % slot_bytes_ != 0) add(Record{Lane::Copies, position_ / slot_bytes_});
    if (last != nullptr) await_copies();
    launch_up_to(launches_);
    return {std::move(list_), kCopiedEvent + 1 + std::ssize(event_after_)};
  }

 private:
  void add(const Command& command) { list_.push_back(command); }

  void record_progress() {
    if (const auto found = event_after_.find(launched_ - 1); found != event_after_.end())
      add(Record{Lane::Launches, found->second});
  }

  void launch_up_to(int64_t end) {
    while (launched_ < end) {
      add(Launch{launched_++});
      record_progress();
    }
  }

  void await_copies() {
    add(Record{Lane::Copies, kCopiedEvent});
    add(Await{Lane::Launches, kCopiedEvent});
  }

  void copy(const Upload& upload) {
    for (int64_t done = 0; done < upload.bytes;) {
      const int64_t slot = position_ / slot_bytes_;
      const int64_t room = slot_bytes_ - position_ % slot_bytes_;
      const int64_t bytes = std::min(upload.bytes - done, room);
      const int64_t taken = round_up(bytes, kAlignment);
      if (room == slot_bytes_) add(Await{Lane::Host, slot});
      add(Copy{upload.from + done, position_, upload.to + done, bytes});
      if (taken == room) add(Record{Lane::Copies, slot});
      position_ = (position_ + taken) % (kSlots * slot_bytes_);
      done += bytes;
    }
  }

  const CudaCode& code_;
  int64_t launches_;
  int64_t slot_bytes_;
  std::map<int64_t, int64_t> event_after_;  // by launch; -1 is the start of the run
  std::vector<Command> list_;
  int64_t launched_ = 0;
  int64_t position_ = 0;  // in the pinned buffer
};

}  // namespace

Commands commands_of(const Manifest& manifest) { return CommandWriter(manifest).run(); }

int64_t pinned_bytes(const CudaCode& code) { return std::min(padded_bytes(code), kSlots * slot_bytes(code)); }

}  // namespace sureshot::artifact
