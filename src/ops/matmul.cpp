#include "ops/matmul.h"

#include "ops/arithmetic.h"
#include "ops/axes.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {
namespace {

Shape batch_of(const Tensor& matrices) {
  Shape shape = matrices.shape();
  shape.resize(shape.size() - 2);
  return shape;
}

te::Expr element_of(const Tensor& matrices, std::span<const te::Expr> batch, const te::Expr& row,
                    const te::Expr& column) {
  te::Indices at = broadcast_indices(batch_of(matrices), batch);
  at.insert(at.end(), {row, column});
  return matrices(at);
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b, const Dim& depth) {
  Shape shape = broadcast_shapes(a.builder(), batch_of(a), batch_of(b));
  const size_t batch_rank = shape.size();
  shape.insert(shape.end(), {a.dim(a.rank() - 2), b.dim(b.rank() - 1)});

  const auto term = [&](const te::Indices& at, const te::Indices& k) {
    const auto batch = std::span(at).first(batch_rank);
    return element_of(a, batch, at[batch_rank], k[0]) * element_of(b, batch, k[0], at[batch_rank + 1]);
  };
  const Tensor product = a.builder().reduce(shape, te::Reducer::Sum, {depth}, term);
  a.builder().set_order(product, axes_between(0, product.rank()));
  return product;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_same_type(a, b);
  require_number(a);
  require_rank_at_least(a, 1);
  require_rank_at_least(b, 1);
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  const Dim depth = unify(a.builder(), a.dim(a.rank() - 1), b.dim(is_column ? 0 : b.rank() - 2),
                          fmt::format("cannot multiply {} by {}: their inner dimensions differ",
                                      to_string(a.shape()), to_string(b.shape())));

  const Tensor left = is_row ? unsqueeze(a, {0}) : a;
  const Tensor right = is_column ? unsqueeze(b, {1}) : b;
  const Tensor product = multiply_matrices(left, right, depth);
  Axes added;
  if (is_row) added.push_back(product.rank() - 2);
  if (is_column) added.push_back(product.rank() - 1);
  return squeeze(product, added);
}

Tensor grouped_matmul(const Tensor& x, const Tensor& matrices, const Tensor& groups) {
  require_same_type(x, matrices);
  require_number(x);
  require_indices(groups);
  require_rank(matrices, 3);
  require_rank(groups, 2);
  require_shape(x, {groups.dim(0), matrices.dim(1)});
  x.builder().require_at_most(
      lesser(element_count(groups.shape()), 1), matrices.dim(0),
      fmt::format("the weights {} have no group to choose", to_string(matrices.shape())));
  const auto term = [&](const te::Indices& at, const te::Indices& k) {
    const te::Expr group = te::checked(te::cast(DType::I64, groups({at[0], at[1]})), matrices.dim(0));
    return x({at[0], k[0]}) * matrices({group, k[0], at[2]});
  };
  return x.builder().reduce(appended(groups.shape(), matrices.dim(2)), te::Reducer::Sum, {x.dim(1)}, term);
}

Tensor transpose_matrices(const Tensor& x) {
  require_rank_at_least(x, 2);
  return transpose(x, moving_axis(x.rank(), x.rank() - 1, x.rank() - 2));
}

Tensor determinant(const Tensor& x) {
  using te::Expr;
  require_float(x);
  require_rank_at_least(x, 2);
  const Dim size = unify(x.builder(), x.dim(x.rank() - 2), x.dim(x.rank() - 1),
                         fmt::format("expects square matrices, but is given {}", to_string(x.shape())));

  Builder& builder = x.builder();
  const Dim count = element_count(batch_of(x));
  Tensor rest = cast(reshape(x, {count, size, size}), DType::F64);
  Tensor product = full(builder, {count}, te::Scalar::of_real(DType::F64, 1));
  for (int64_t left = size.value() - 1; left >= 0; --left) {
    // The row with the largest first element changes places with the first row, and eliminates that column.
    const Tensor best = arg_max(abs(take(rest, 2, 0)), 1, Tie::First);
    const auto pivot_row = [&](const Expr& i, const Expr& column) {
      return rest({i, clamp(best({i, 0}), 0, left), column});
    };
    product = builder.compute({count}, [&](const te::Indices& at) {
      const Expr pivot = pivot_row(at[0], 0);
      return product(at) * select(equal(best({at[0], 0}), 0), pivot, -pivot);
    });
    rest = builder.compute({count, left, left}, [&](const te::Indices& at) {
      const Expr row = select(equal(best({at[0], 0}), at[1] + 1), 0, at[1] + 1);
      const Expr pivot = pivot_row(at[0], 0);
      const Expr ratio = select(equal(pivot, like(pivot, 0)), pivot, rest({at[0], row, 0}) / pivot);
      return rest({at[0], row, at[2] + 1}) - ratio * pivot_row(at[0], at[2] + 1);
    });
  }
  return cast(reshape(product, batch_of(x)), x.type());
}

}  // namespace sureshot::ops
