#pragma once

#include "graph/builder.h"

/// What operators ask of their operands. Each refuses a tensor that falls short, with a `Misfit` if it is its
/// shape that does. What only a run can tell is left for the run to check.
namespace sureshot::ops {

void require_type(const Tensor& x, DType type);
void require_same_type(const Tensor& a, const Tensor& b);
void require_number(const Tensor& x);  ///< anything but bool
void require_integer(const Tensor& x);
void require_indices(const Tensor& x);  ///< int32 or int64
void require_float(const Tensor& x);

/// Refuses a rank past the limit, before an operator works out a size for each axis.
void require_allowed_rank(size_t rank);
void require_rank(const Tensor& x, int rank);
void require_rank_at_least(const Tensor& x, int rank);
void require_shape(const Tensor& x, const Shape& shape);
void require_broadcasts_to(const Tensor& x, const Shape& shape);
/// `x` is [N, C, ...], and `parameter` is [C], of the same type.
void require_one_per_channel(const Tensor& parameter, const Tensor& x);

/// `indices` has the rank of `x`, and is no longer along any axis but `axis`.
void require_element_indices(const Tensor& indices, const Tensor& x, int axis);

/// Requires two sizes to be equal, and gives the simpler one. All operators choose alike, so that formulas
/// still cancel where the symbols cannot be tied, as in an arm.
Dim unify(Builder& builder, const Dim& a, const Dim& b, const std::string& reason);

}  // namespace sureshot::ops
