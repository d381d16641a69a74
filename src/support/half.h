#pragma once

#include <bit>
#include <cstdint>

namespace sureshot {

/// IEEE's 16-bit float. Conversions to it round to the nearest, and overflow to infinity.
#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// The upper half of a float. Conversions to it round likewise.
class Bfloat {
 public:
  Bfloat() = default;
  explicit Bfloat(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    bits_ = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits_) << 16); }

 private:
  uint16_t bits_;
};

}  // namespace sureshot
