#include "ops/require.h"

#include <algorithm>

#include "ops/axes.h"
#include "support/error.h"
#include "support/mismatch.h"

namespace sureshot::ops {
namespace {

void require_elements(bool holds, std::string_view wanted, const Tensor& x) {
  if (holds) return;
  refuse("supports only {} here, but is given {} {}", wanted, name_of(x.type()), to_string(x.shape()));
}

}  // namespace

void require_type(const Tensor& x, DType type) { require_elements(x.type() == type, name_of(type), x); }
void require_number(const Tensor& x) { require_elements(x.type() != DType::Bool, "numbers", x); }
void require_float(const Tensor& x) { require_elements(is_float(x.type()), "floats", x); }

void require_integer(const Tensor& x) {
  require_elements(x.type() != DType::Bool && !is_float(x.type()), "integers", x);
}

void require_indices(const Tensor& x) {
  require_elements(x.type() == DType::I32 || x.type() == DType::I64, "int32 or int64", x);
}

void require_same_type(const Tensor& a, const Tensor& b) {
  if (a.type() == b.type()) return;
  refuse("the operands must have one type, but are {} and {}", name_of(a.type()), name_of(b.type()));
}

void require_rank(const Tensor& x, int rank) {
  if (x.rank() != rank) refuse("expects a tensor of rank {}, but is given {}", rank, to_string(x.shape()));
}

void require_rank_at_least(const Tensor& x, int rank) {
  if (x.rank() >= rank) return;
  refuse("expects a tensor of rank {} or more, but is given {}", rank, to_string(x.shape()));
}

void require_shape(const Tensor& x, const Shape& shape) {
  if (x.shape() != shape)
    refuse_unequal(
        shape, x.shape(),
        fmt::format("expects the shape {}, but is given {}", to_string(shape), to_string(x.shape())));
}

void require_broadcasts_to(const Tensor& x, const Shape& shape) {
  if (broadcasts_to(x.shape(), shape)) return;
  Shape wanted(shape.end() - std::min<int64_t>(x.rank(), std::ssize(shape)), shape.end());
  for (int axis = 0; axis < wanted.size(); ++axis) {
    if (x.dim(axis) == 1) wanted[axis] = 1;
  }
  refuse_unequal(
      x.shape(), wanted,
      fmt::format("the shape {} does not broadcast to {}", to_string(x.shape()), to_string(shape)));
}

void require_one_per_channel(const Tensor& parameter, const Tensor& x) {
  require_rank_at_least(x, 2);
  require_same_type(x, parameter);
  if (parameter.shape() == Shape{x.dim(1)}) return;
  refuse("expects one value for each of the {} channels of {}, but is given {}", to_string(x.dim(1)),
         to_string(x.shape()), to_string(parameter.shape()));
}

void require_element_indices(const Tensor& indices, const Tensor& x, int axis) {
  require_indices(indices);
  require_rank(indices, x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis || never_exceeds(indices.dim(other), x.dim(other))) continue;
    refuse("the indices {} are longer than the data {} along axis {}", to_string(indices.shape()),
           to_string(x.shape()), other);
  }
}

}  // namespace sureshot::ops
