#pragma once

#include <cmath>
#include <initializer_list>
#include <random>
#include <vector>

#include "support/bytes.h"
#include "te/scalar.h"

namespace sureshot::test {

/// Noise hides what the others show: a sum of like values rounds the same way at each step.
enum class Texture : uint8_t { Noise, Flat, Offset, Sparse };

/// Seeded draws that are the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <typename T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, choices.size() - 1)];
  }

  Texture texture() { return among({Texture::Noise, Texture::Flat, Texture::Offset, Texture::Sparse}); }
  /// In [-1, 1).
  double real() { return std::ldexp(static_cast<double>(engine() >> 11), -52) - 1; }

  /// Floats in [-1, 1); for other types, 0 or 1.
  Bytes elements(DType type, int64_t count, Texture texture = Texture::Noise) {
    const double level = texture == Texture::Noise ? 0 : 0.7 + 0.25 * real();
    const auto draw = [&] {
      switch (texture) {
        case Texture::Noise: return real();
        case Texture::Flat: return level;
        case Texture::Offset: return level + 0.01 * real();
        default: return one_in(8) ? level : 0;
      }
    };
    std::vector<std::byte> bytes(count * size_of(type));
    for (int64_t i = 0; i < count; ++i) {
      const double real = draw();
      te::Scalar::of_real(type, is_float(type) ? real : real > 0).write(&bytes[i * size_of(type)]);
    }
    return Bytes(std::move(bytes));
  }

  std::mt19937_64 engine;
};

}  // namespace sureshot::test
