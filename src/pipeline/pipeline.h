#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/symbol.h"

namespace sureshot {

/// A block of memory that holds one tensor, or several side by side.
struct Storage {
  /// Scratch is that of the thread which runs a strip.
  enum class Kind : uint8_t { Input, Output, Constant, Arena, Scratch };

  Kind kind = Kind::Arena;
  int index = 0;  ///< of the graph's input, output or constant value
  int64_t bytes = 0;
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
  std::vector<int> waits;    ///< the storages that hold the symbols which it uses, if kernels set them
  std::optional<Case> when;  ///< if other launches of its step do the same for other sizes
};

/// A graph as kernels in the order that they run, and the memory between them.
struct Pipeline {
  std::vector<Storage> storages;
  std::vector<Launch> launches;
};

/// For each storage, the first that has its memory: itself, unless it overwrites another.
std::vector<int> first_owners(const Pipeline& pipeline);

/// Checks that each operand lies inside its storage, and is written before it is read. A failure is a bug.
void verify(const Pipeline& pipeline);

std::string to_string(const Pipeline& pipeline);

}  // namespace sureshot
