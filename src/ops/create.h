#pragma once

#include "graph/builder.h"

/// Tensors made from nothing but numbers.
namespace sureshot::ops {

Tensor scalar(Builder& builder, const te::Scalar& value);
/// A scalar of `x`'s type.
Tensor scalar_like(const Tensor& x, double value);
/// A vector of int64.
Tensor integers(Builder& builder, std::vector<int64_t> values);

Tensor full(Builder& builder, const Shape& shape, const te::Scalar& value);
/// `start`, `start + step` and so on, up to but without `limit`. All three have one type, and may be elements
/// of tensors. Floats are counted in `counted_in`: from 0 to 1 by a float32's 0.01 there are 101 in float64,
/// and 100 in float32.
Tensor range(Builder& builder, const te::Expr& start, const te::Expr& limit, const te::Expr& step,
             DType counted_in = DType::F64);

/// Sizes as a vector of int64.
Tensor sizes(Builder& builder, const Shape& values);

}  // namespace sureshot::ops
