#pragma once

#include "graph/builder.h"

/// Operators that fill part of their result with something other than the operand.
namespace sureshot::ops {

/// The elements to add at each end of an axis. A negative number removes elements, before any are added. They
/// are int64, and may be elements of tensors.
struct Margins {
  te::Expr before;
  te::Expr after;
};

/// How `a b c` goes on to the right.
enum class Border : uint8_t {
  Edge,     ///< c c c
  Reflect,  ///< b a b
  Mirror,   ///< c b a
  Wrap,     ///< a b c
};

/// The position in [0, extent) whose element the border repeats at `index`.
te::Expr fold_back(const te::Expr& index, const te::Expr& extent, Border border);

/// There are margins for each axis. `value` has one element.
Tensor pad(const Tensor& x, const std::vector<Margins>& margins, const Tensor& value);
Tensor pad(const Tensor& x, const std::vector<Margins>& margins, Border border);

enum class Triangle : uint8_t { Lower, Upper };

/// Zeroes each matrix outside a triangle, which includes the diagonal `column - row == diagonal`.
Tensor keep_triangle(const Tensor& x, Triangle triangle, const Tensor& diagonal);

}  // namespace sureshot::ops
