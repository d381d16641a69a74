#pragma once

#include <variant>
#include <vector>

#include "artifact/manifest.h"

namespace sureshot::artifact {

/// What works in order, and beside the others: the calling thread, and two streams.
enum class Lane : uint8_t { Host, Copies, Launches };

struct Launch {
  int64_t kernel = 0;
};

/// The host copies weights into the pinned buffer, and queues their copy from there into the arena.
struct Copy {
  int64_t from = 0;
  int64_t through = 0;
  int64_t to = 0;
  int64_t bytes = 0;
};

/// The event now stands for all that a stream has been given.
struct Record {
  Lane lane = Lane::Copies;
  int64_t event = 0;
};

/// The lane goes no further until what the event now stands for is done. At first that is nothing.
struct Await {
  Lane lane = Lane::Host;
  int64_t event = 0;
};

using Command = std::variant<Launch, Copy, Record, Await>;

/// What the host does in a run of a CUDA artifact. An export spells it out, and the runtime follows it if
/// there are uploads.
struct Commands {
  std::vector<Command> list;
  int64_t events = 0;
};

/// Puts the uploads among the launches, each of which is queued as soon as its own uploads are.
///
/// The pinned buffer is a ring of a few slots. Small uploads share a slot and large ones take several, and
/// the host waits only to begin a slot. Every wait is for work that is queued already, so none can last for
/// ever. The first copy waits for all that the launches' stream held before, so runs may follow without a
/// pause.
Commands commands_of(const Manifest& manifest);

/// The size of the pinned buffer: an eighth of what a run uploads, between 64 KiB and 4 MiB, or all if that
/// is less.
int64_t pinned_bytes(const CudaCode& code);

}  // namespace sureshot::artifact
