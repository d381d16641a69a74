#pragma once

#include "loop/ir.h"
#include "support/error.h"

namespace sureshot::loop {

/// What a function needs in the arena for the time of its launch: mostly nothing.
inline int64_t workspace_bytes(const Function& function) {
  int64_t bytes = 0;
  for (const Buffer& buffer : function.buffers) {
    if (buffer.place != Buffer::Place::Workspace) continue;
    CHECK_EQ(bytes, 0) << "a function has one workspace at most";
    bytes = buffer.elements * size_of(buffer.type);
  }
  return bytes;
}

}  // namespace sureshot::loop
