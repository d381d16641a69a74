#pragma once

#include <functional>

#include "graph/builder.h"

/// The primitives under every elementwise operator.
namespace sureshot::ops {

using Unary = std::function<te::Expr(const te::Expr&)>;
using Binary = std::function<te::Expr(const te::Expr&, const te::Expr&)>;

Tensor map(const Tensor& x, const Unary& function);
/// Refuses any other type.
Tensor map_floats(const Tensor& x, const Unary& function);
/// The operands broadcast as in NumPy.
Tensor map(const Tensor& a, const Tensor& b, const Binary& function);
/// Pairs each element of `x`, which is [N, C, ...], with its channel's element of `parameter`, which is [C].
Tensor map_channels(const Tensor& x, const Tensor& parameter, const Binary& function);

/// The element of `x` that broadcasting puts at `at`.
te::Expr broadcast_load(const Tensor& x, const te::Indices& at);

/// A constant of `x`'s type.
inline te::Expr like(const te::Expr& x, double value) { return te::constant(x.type(), value); }

}  // namespace sureshot::ops
