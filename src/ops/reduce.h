#pragma once

#include "ops/axes.h"

/// Reductions. Each keeps the reduced axes, with extent 1, so that its result broadcasts against its operand;
/// `squeeze` drops them. Over no elements, each gives its identity.
namespace sureshot::ops {

Tensor reduce_sum(const Tensor& x, const Axes& axes);
Tensor reduce_product(const Tensor& x, const Axes& axes);
/// NaN if any element is. These two take bools as well.
Tensor reduce_min(const Tensor& x, const Axes& axes);
Tensor reduce_max(const Tensor& x, const Axes& axes);

Tensor reduce_mean(const Tensor& x, const Axes& axes);
Tensor reduce_sum_square(const Tensor& x, const Axes& axes);
Tensor reduce_l1(const Tensor& x, const Axes& axes);
Tensor reduce_l2(const Tensor& x, const Axes& axes);
Tensor reduce_log_sum(const Tensor& x, const Axes& axes);
Tensor reduce_log_sum_exp(const Tensor& x, const Axes& axes);

/// Which of several equal elements to choose.
enum class Tie : uint8_t { First, Last };

/// The position, as an int64, of the least or the greatest element. As in NumPy, NaN beats every number.
Tensor arg_min(const Tensor& x, int axis, Tie tie);
Tensor arg_max(const Tensor& x, int axis, Tie tie);

}  // namespace sureshot::ops
