#include "ops/require.h"

#include <tuple>

#include "ops/axes.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/misfit.h"

namespace sureshot::ops {
namespace {

void require_elements(bool holds, std::string_view wanted, const Tensor& x) {
  if (holds) return;
  refuse("supports only {} here, but is given {} {}", wanted, name_of(x.type()), to_string(x.shape()));
}

void require_equal_shapes(Builder& builder, const Shape& a, const Shape& b, const std::string& reason) {
  if (a.size() != b.size()) throw Misfit(reason);
  for (size_t axis = 0; axis < a.size(); ++axis) builder.require_equal(a[axis], b[axis], reason);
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

void require_allowed_rank(size_t rank) {
  if (rank > limits::kRank) refuse("it needs {} axes, and the most is {}", rank, limits::kRank);
}

void require_rank(const Tensor& x, int rank) {
  if (x.rank() != rank)
    refuse_shapes("expects a tensor of rank {}, but is given {}", rank, to_string(x.shape()));
}

void require_rank_at_least(const Tensor& x, int rank) {
  if (x.rank() >= rank) return;
  refuse_shapes("expects a tensor of rank {} or more, but is given {}", rank, to_string(x.shape()));
}

void require_shape(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return;
  require_equal_shapes(
      x.builder(), shape, x.shape(),
      fmt::format("expects the shape {}, but is given {}", to_string(shape), to_string(x.shape())));
}

void require_broadcasts_to(const Tensor& x, const Shape& shape) {
  const auto reason = [&] {
    return fmt::format("the shape {} does not broadcast to {}", to_string(x.shape()), to_string(shape));
  };
  if (x.rank() > std::ssize(shape)) throw Misfit(reason());
  auto wanted = shape.end() - x.rank();
  for (const Dim& size : x.shape()) {
    const Dim& target = *wanted++;
    if (size == 1 || size == target) continue;
    is_stretchable(size) ? x.builder().require_at_most(lesser(target, 1), size, reason())
                         : x.builder().require_equal(size, target, reason());
  }
}

void require_one_per_channel(const Tensor& parameter, const Tensor& x) {
  require_rank_at_least(x, 2);
  require_same_type(x, parameter);
  if (parameter.shape() == Shape{x.dim(1)}) return;
  require_equal_shapes(x.builder(), parameter.shape(), {x.dim(1)},
                       fmt::format("expects one value for each of the {} channels of {}, but is given {}",
                                   to_string(x.dim(1)), to_string(x.shape()), to_string(parameter.shape())));
}

void require_element_indices(const Tensor& indices, const Tensor& x, int axis) {
  require_indices(indices);
  require_rank(indices, x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    x.builder().require_at_most(indices.dim(other), x.dim(other),
                                fmt::format("the indices {} are longer than the data {} along axis {}",
                                            to_string(indices.shape()), to_string(x.shape()), other));
  }
}

Dim unify(Builder& builder, const Dim& a, const Dim& b, const std::string& reason) {
  builder.require_equal(a, b, reason);
  const auto complexity = [](const Dim& size) {
    const std::set<int> symbols = symbols_in(size);
    const std::string text = to_string(size);
    return std::tuple(symbols.empty() ? -1 : *symbols.rbegin(), text.size(), text);
  };
  return complexity(b) < complexity(a) ? b : a;
}

}  // namespace sureshot::ops
