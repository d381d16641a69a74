#pragma once

#include <optional>

#include "te/expr.h"

/// The two expressions by which integers stand for floats.
namespace sureshot {

/// What lies between an int8 and the uint8 that has the same place in its range.
constexpr int kSignOffset = 128;

constexpr bool is_byte(DType type) { return type == DType::U8 || type == DType::I8; }

/// `(codes - zero) * scale`, where the codes have at most 8 bits. An integer expression has no scale.
struct Dequantized {
  te::Expr codes;                               ///< int32
  te::Expr zero = te::constant(DType::I32, 0);  ///< int32 if it is known to be whole, else float32
  std::optional<te::Expr> scale;

  bool has_zero() const { return zero != te::constant(DType::I32, 0); }
  /// `codes - zero`, in int32 or float32.
  te::Expr centred(DType type) const;
  /// All of it, in any type that holds it.
  te::Expr value(DType type) const;
};

std::optional<Dequantized> match_dequantized(const te::Expr& expr);

/// `type(round(real / scale) + zero)`, for bytes with one constant scale and zero point.
struct Quantizing {
  DType type = DType::U8;
  te::Expr real;
  double scale = 1;
  double zero = 0;

  te::Expr value() const;
};

std::optional<Quantizing> match_quantizing(const te::Expr& expr);

}  // namespace sureshot
