#pragma once

#include "graph/builder.h"

/// Rearrangements whose int64 parameters may be elements of tensors, so that only a run knows what they mean:
/// whether a bound counts from the end, say. Where they are formulas, these are the views of ops/view.h.
namespace sureshot::ops {

/// What a size of 0 stands for in a reshape.
enum class Zero : uint8_t { Itself, OldSize };

/// One of the sizes may be -1, for whatever is left.
Tensor reshape_to(const Tensor& x, const std::vector<te::Expr>& sizes, Zero zero);

/// Broadcasts `x` together with a tensor of these sizes.
Tensor expand_to(const Tensor& x, const std::vector<te::Expr>& sizes);

/// As in Python: a negative bound counts from the end, and any may lie far outside the axis.
struct Bounds {
  int axis = 0;
  te::Expr start;
  te::Expr end;
  te::Expr step = 1;
};

Tensor slice_between(const Tensor& x, const std::vector<Bounds>& bounds);

/// The `count` positions from `start` on, which have to exist.
Tensor slice_from(const Tensor& x, int axis, const te::Expr& start, const te::Expr& count,
                  const std::string& reason);

}  // namespace sureshot::ops
