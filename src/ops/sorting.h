#pragma once

#include "ops/sort.h"

/// The two algorithms behind `sort`. Each gives the positions, for a tensor that has elements to sort.
namespace sureshot::ops {

te::Expr goes_before(const te::Expr& a, const te::Expr& b, Order order);

Tensor sort_in_order(const Tensor& x, int axis, Order order, const Dim& count);
Tensor sort_in_parallel(const Tensor& x, int axis, Order order, const Dim& count);

}  // namespace sureshot::ops
