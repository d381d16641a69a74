#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "te/bounds.h"
#include "te/expr.h"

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
};

/// Runs its body, which holds only stores, for `lanes` values at once: each store for all lanes, then the
/// next.
struct Vector {
  int variable = 0;
  int64_t lanes = 0;
  Block body;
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

struct Statement : std::variant<For, Vector, Let, If, Store, Prefetch, Fence> {
  using variant::variant;
};

struct Buffer {
  enum class Place : uint8_t {
    Argument,   ///< the kernel's inputs, then its output
    Scratch,    ///< the thread's; it keeps its contents between the tasks of one call
    Registers,  ///< indexed only by constants and lanes
  };

  Place place = Place::Argument;
  DType type = DType::F32;
  int64_t elements = 0;
  int64_t offset = 0;  ///< in the scratch, in bytes
};

/// A scheduled kernel. A call runs `body` for each task of a range, in order.
struct Function {
  static constexpr int kTask = 0;       ///< the variable that holds the task's number
  static constexpr int kFirstTask = 1;  ///< and that of the call's first

  std::vector<Buffer> buffers;
  int64_t tasks = 0;
  int64_t scratch_bytes = 0;
  Block body;
  te::Ranges ranges;  ///< of the variables; no two statements bind the same one
};

/// Checks scopes, types, and the indices of registers. A failure is a bug.
void verify(const Function& function);

std::string to_string(const Function& function);

}  // namespace sureshot::loop
