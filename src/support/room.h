#pragma once

#include <cstddef>

namespace sureshot {

/// Whether the system would map this much more memory now.
bool has_room(size_t bytes);

/// Throws `std::bad_alloc` unless there is ample room for one call of LLVM, lld or NVRTC. They are built
/// without exceptions, so an allocation that fails in them may leave the heap broken.
void require_room();

}  // namespace sureshot
