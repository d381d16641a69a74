#pragma once

#include "graph/builder.h"

/// Small unsigned numbers, packed along an axis into words of uint8 or uint32.
namespace sureshot::ops {

/// Each `group` of neighbours are the digits of one number, lowest first. It takes the fewest bits that hold
/// any such number. The numbers' bits follow each other with no gap, lowest first, and zeros fill the last
/// word.
struct Codes {
  int64_t radix = 2;
  int64_t group = 1;
};

/// The codes are uint8, and lie below the radix.
Tensor pack_codes(const Tensor& x, int axis, const Codes& codes, DType word);
/// The axis must have just the words that `count` codes take.
Tensor unpack_codes(const Tensor& words, int axis, const Codes& codes, const Dim& count);

}  // namespace sureshot::ops
