#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "support/dtype.h"

namespace sureshot::te {

/// One element of any type. Integers and bools live in `integer`, wrapped to their type (a uint64 as its
/// bits); floats live in `real`, rounded to theirs. The other field is zero.
struct Scalar {
  DType type = DType::I64;
  int64_t integer = 0;
  double real = 0;

  static Scalar of_integer(DType type, int64_t value);
  /// Towards an integer type it truncates and saturates, and NaN becomes 0.
  static Scalar of_real(DType type, double value);
  /// The least and the greatest value; for floats, the infinities.
  static Scalar lowest(DType type);
  static Scalar highest(DType type);

  /// From and to memory of any alignment.
  static Scalar read(DType type, const std::byte* address);
  void write(std::byte* address) const;

  Scalar cast(DType to) const;
  /// The same bits, as another type of the same size.
  Scalar reinterpret(DType to) const;
};

std::string to_string(const Scalar& scalar);

}  // namespace sureshot::te
