#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/state_layout.h"
#include "support/symbol.h"

namespace sureshot {

/// A block of memory that holds one tensor, or several side by side.
struct Storage {
  /// A state is a kept input, which launches may update in place. Scratch is that of the thread which runs a
  /// strip.
  enum class Kind : uint8_t { Input, State, Output, Constant, Symbol, Arena, Scratch };

  Kind kind = Kind::Arena;
  int index = 0;  ///< of the graph's input, output, constant value or symbol
  /// Enough for any launch that writes it, with the symbols as they are then. It may be below 0 for an empty
  /// tensor, or in an arm that the run does not take.
  Dim bytes;
  bool is_variable = false;  ///< a loop may read it before it writes it, so it lasts from trip to trip

  /// Whether it may be read before the write that follows, which must then wait.
  bool is_carried() const { return is_variable || kind == Kind::State; }
};

/// Where an operand's first element lies.
struct Location {
  int storage = 0;
  int64_t offset = 0;  ///< in bytes

  bool operator==(const Location&) const = default;
};

/// One run of a flattened kernel.
struct Launch {
  te::Kernel kernel;
  std::vector<Location> inputs;
  Location output;
  std::vector<std::string> sources;
  int64_t step = 0;  ///< launches of one step may run at once, but those of one strip run in their order
  std::optional<Strip> strip;
  std::optional<int>
      overwrites;            ///< an input that dies here, and whose memory the result's storage takes over
  std::optional<Case> when;  ///< if other launches of its step do the same for other sizes
  int segment = 0;           ///< of the script; it never decreases, and no step spans two
  Dim shift;  ///< in bytes: how much further than `output` says it writes, by a loop's trip or a length
};

/// A graph as kernels in the order that they run, and the memory between them.
struct Pipeline {
  std::vector<Storage> storages;
  std::vector<Launch> launches;
  Script script{{RunSegment()}};
  StateLayout state;
};

/// For each storage, the first that has its memory: itself, unless it overwrites another.
std::vector<int> first_owners(const Pipeline& pipeline);

/// Checks that each operand lies inside its storage, and is written before it is read. A failure is a bug.
void verify(const Pipeline& pipeline);

std::string to_string(const Pipeline& pipeline);

}  // namespace sureshot
