#pragma once

#include <span>

#include "graph/builder.h"

/// Weights of 8 bits or fewer, with a scale for each block of them. They need no type of their own: they stay
/// bytes, and each weight is one expression over its byte, its scale and its zero point.
namespace sureshot::ops {

/// Integers in row-major order with no gaps. The first of a byte has its lowest bits.
struct Packed {
  Tensor bytes;  ///< uint8, of any shape
  Shape shape;
  int64_t bits = 4;  ///< 2, 4 or 8
  bool is_signed = false;
};

/// How many such integers a byte holds. Refuses any other width.
int64_t codes_per_byte(int64_t bits);

/// As int8 or uint8.
Tensor unpack(const Packed& codes);
/// Likewise, but a constant is unpacked at once, as suits zero points: they are few, and a product reads them
/// by its blocks.
Tensor unpack_now(const Packed& codes);
/// Likewise, where each row begins with a new byte.
Tensor unpack_rows(const Packed& codes);

/// A weight is `(code - zero) * scale`. Blocks are runs along one axis, and the last may be short.
struct BlockWeights {
  Packed codes;
  Tensor scales;  ///< of the codes' shape, but with one for each block
  Tensor zeros;   ///< integers or floats, which broadcast to the scales
  int axis = 0;
  int64_t block = 1;
};

Tensor decode(const BlockWeights& weights);
/// `gather(decode(weights), indices, axis)`, which decodes only what it takes.
Tensor gather_decoded(const BlockWeights& weights, const Tensor& indices, int axis);

/// A vector of `count` weights, each `levels[code] * scale`. The codes have 4 bits, and the first of a byte
/// has its highest, as in bitsandbytes.
Tensor decode_levels(const Tensor& bytes, const Dim& count, std::span<const float, 16> levels,
                     const Tensor& scales, int64_t block);

}  // namespace sureshot::ops
