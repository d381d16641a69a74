#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

namespace sureshot::runtime {

/// Follows a buffer that grows. A load that is guarded off may still touch the first element of an empty
/// tensor.
constexpr int64_t kMarginBytes = 64;

/// A source of memory whose size a run decides: the host's, or a GPU's.
struct Allocator {
  /// Gives at least 64 bytes of alignment. Throws a `Failure` for lack of memory, in which `purpose` stands.
  std::function<std::shared_ptr<std::byte>(int64_t bytes, std::string_view purpose)> allocate;
  /// After all earlier work on those bytes. It is done when it returns.
  std::function<void(std::byte* to, const std::byte* from, int64_t bytes)> copy;
};

/// For what a context keeps: it goes back to the system when it is freed.
const Allocator& page_allocator();
/// For results, which come and go with each run.
const Allocator& heap_allocator();

/// `obstacle` says why those bytes cannot be had.
[[noreturn]] void refuse_memory(std::string_view purpose, int64_t bytes, std::string_view obstacle);

/// The same for more than any tensor or arena may have.
void require_possible(std::string_view purpose, int64_t bytes);

/// The same for a large request that exceeds what the host has left. Linux promises more memory than it has,
/// and kills a process that takes it at its word.
void require_available(std::string_view purpose, int64_t bytes);

}  // namespace sureshot::runtime
