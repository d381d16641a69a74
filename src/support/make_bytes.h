#pragma once

#include <cstdint>
#include <functional>

#include "support/bytes.h"

namespace sureshot {

enum class Held : uint8_t { Briefly, Long };

/// Zeros that `fill` then writes. If they are many for the time that they are held, they lie in an unlinked
/// file, so a compile's private memory does not grow with the weights. Without room for one they lie on the
/// heap.
Bytes make_bytes(size_t size, Held held, const std::function<void(std::span<std::byte>)>& fill);

}  // namespace sureshot
