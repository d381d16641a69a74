#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "te/bounds.h"
#include "te/expr.h"

namespace sureshot {
struct DotInstruction;
}

/// Loops over flat buffers: what a sketch makes of a kernel, and what a back end turns into code. Its
/// expressions are those of `te`; a Load names a buffer and has one index.
namespace sureshot::loop {

using te::Expr;

struct Statement;
using Block = std::vector<Statement>;

/// Runs its body for each value from `begin` up to `end`, if there is any.
struct For {
  int variable = 0;
  Expr begin;
  Expr end;
  Block body;
  bool unrolled = false;          ///< on a GPU; its variable may then index registers
  std::optional<Expr> condition;  ///< tested before each turn; the loop ends when it fails
};

/// Runs its body, which holds only stores, for `lanes` values at once: each store for all lanes, then the
/// next.
struct Vector {
  int variable = 0;
  int64_t lanes = 0;
  Block body;
  std::optional<Expr> active;  ///< on a CPU, only so many of the lanes, and at least one, have any effect
};

/// Names an index for the rest of its block.
struct Let {
  int variable = 0;
  Expr value;
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;
};

struct Store {
  int buffer = 0;
  Expr index;
  Expr value;
};

/// A hint that an element will be read. The index may lie outside the buffer.
struct Prefetch {
  int buffer = 0;
  Expr index;
};

/// No later load is made before it, and no earlier one is reused after it. That bounds the registers in use.
struct Fence {};

/// What a back end provides. A CPU has only `Run` and `Arrive`, and a GPU all but `Run`. An argument that is
/// a load stands for its place.
enum class Intrinsic : uint8_t {
  Run,  ///< function, tasks, scratch, buffers...: on a CPU, all of another function that is compiled with it
  Barrier,            ///< for the whole block
  ShuffleXor,         ///< to, value, distance: takes the value of the warp's thread `own ^ distance`
  Arrive,             ///< is_last, counter, tasks: the last of the tasks may read what the others wrote
  ClearFragment,      ///< fragment
  LoadFragment,       ///< fragment, first element, pitch
  MultiplyFragments,  ///< totals, left, right
  StoreFragment,      ///< fragment, first element, pitch

  // A thread's copies to shared memory go on beside it. Each has arrived only when its group is awaited.
  StartCopy,    ///< to, from, condition: 16 bytes, or as many zeros where the condition is false
  EndGroup,     ///< of the copies that it has started since the last
  AwaitGroups,  ///< count: waits for all but so many of its latest groups

  // These work on words of 32 bits, which hold neighbouring elements. A matrix is 8 lines of 4 words.
  Pack,            ///< word, elements...
  LoadWords,       ///< first word, from, count: from memory of any type, in one access
  LoadMatrices,    ///< first word, line, count: lane `8 * i + j` gives line `j` of matrix `i`
  LoadTransposed,  ///< likewise, where each line holds a column of a matrix of 16-bit elements
  Multiply,        ///< first total, first word of the left, and of the right: the call's `dot`

  // A launch may start while the one before it still runs.
  AwaitPrevious,  ///< until then, the kernel touches only constants and its own memory
  ReleaseNext,    ///< the next launch may start
};

struct Call {
  Intrinsic intrinsic = Intrinsic::Barrier;
  std::vector<Expr> args;
  const DotInstruction* dot = nullptr;
};

struct Statement : std::variant<For, Vector, Let, If, Store, Prefetch, Fence, Call> {
  using variant::variant;
};

struct Buffer {
  enum class Place : uint8_t {
    Argument,   ///< the kernel's inputs, then its output
    Workspace,  ///< in the arena, for one launch
    Counters,   ///< zero before and after a launch; on a CPU just one, in the launch's status word
    Scratch,    ///< a CPU thread's, which keeps its contents between the tasks of one call; a block's shared
                ///< memory
    Local,      ///< on a GPU: a thread's own memory, which takes none of its registers
    Registers,  ///< indexed only by constants, lanes and unrolled loops
    // Registers of a warp that tensor cores work on. An element is a whole fragment, for factors of this
    // type.
    LeftFragments,
    RightFragments,
    TotalFragments,
  };

  Place place = Place::Argument;
  DType type = DType::F32;
  int64_t elements = 0;
  std::string name;          ///< for readable source; may be empty
  int64_t offset = 0;        ///< in the scratch, in bytes
  bool aligned = true;       ///< as `te::Operand` has it
  bool depth_outer = false;  ///< of a factor's fragments: how their tiles lie in memory
  bool constant = false;     ///< as `te::Operand` has it
};

/// Whether a launch gives the buffer's address.
inline bool is_parameter(const Buffer& buffer) { return buffer.place < Buffer::Place::Scratch; }

/// A scheduled kernel. On a CPU, a call runs `body` for each task of a range, in order. On a GPU, a task is a
/// block, and each of its threads runs `body`.
struct Function {
  static constexpr int kTask = 0;       ///< the variable that holds the task's number
  static constexpr int kFirstTask = 1;  ///< on a CPU, that of the call's first
  static constexpr int kThread = 1;     ///< on a GPU, the thread's in its block

  std::vector<Buffer> buffers;
  int output = 0;  ///< among the buffers
  Dim tasks;
  int64_t threads = 0;  ///< of a block; 0 on a CPU
  int64_t scratch_bytes = 0;
  Block body;
  te::Ranges ranges;                 ///< of the variables; no two statements bind the same one
  std::map<int, std::string> names;  ///< of some variables, for readable source
};

/// Checks scopes, types, and the indices of registers. A failure is a bug.
void verify(const Function& function);

std::string to_string(const Function& function);

}  // namespace sureshot::loop
