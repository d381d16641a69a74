#pragma once

#include <cstdint>

namespace sureshot {

/// Of every CPU that is a target, in bytes and in floats.
constexpr int64_t kCacheLine = 64;
constexpr int64_t kLineElements = kCacheLine / sizeof(float);

}  // namespace sureshot
