#include "ops/logic.h"

#include "ops/axes.h"
#include "ops/map.h"
#include "ops/require.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using te::Op;

Tensor binary(Op op, const Tensor& a, const Tensor& b) {
  require_same_type(a, b);
  return map(a, b, [op](const Expr& u, const Expr& v) { return te::apply(op, {u, v}); });
}

Tensor on_numbers(Op op, const Tensor& a, const Tensor& b) {
  require_number(a);
  return binary(op, a, b);
}

Tensor on_bools(Op op, const Tensor& a, const Tensor& b) {
  require_type(a, DType::Bool);
  return binary(op, a, b);
}

}  // namespace

Tensor equal(const Tensor& a, const Tensor& b) { return binary(Op::Equal, a, b); }
Tensor less(const Tensor& a, const Tensor& b) { return on_numbers(Op::Less, a, b); }
Tensor less_equal(const Tensor& a, const Tensor& b) { return on_numbers(Op::LessEqual, a, b); }

Tensor is_nan(const Tensor& x) {
  require_float(x);
  return map(x, [](const Expr& v) { return !te::equal(v, v); });
}

Tensor is_infinite(const Tensor& x, bool negative, bool positive) {
  require_float(x);
  return map(x, [&](const Expr& v) {
    return (te::boolean(negative) && te::equal(v, Expr(te::Scalar::lowest(v.type())))) ||
           (te::boolean(positive) && te::equal(v, Expr(te::Scalar::highest(v.type()))));
  });
}

Tensor logical_not(const Tensor& x) {
  require_type(x, DType::Bool);
  return map(x, [](const Expr& v) { return !v; });
}

Tensor logical_and(const Tensor& a, const Tensor& b) { return on_bools(Op::And, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return on_bools(Op::Or, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return logical_not(on_bools(Op::Equal, a, b)); }

Tensor where(const Tensor& condition, const Tensor& then, const Tensor& otherwise) {
  require_type(condition, DType::Bool);
  require_same_type(then, otherwise);
  Builder& builder = condition.builder();
  const Shape shape = broadcast_shapes(builder, condition.shape(),
                                       broadcast_shapes(builder, then.shape(), otherwise.shape()));
  return builder.compute(shape, [&](const te::Indices& at) {
    return select(broadcast_load(condition, at), broadcast_load(then, at), broadcast_load(otherwise, at));
  });
}

}  // namespace sureshot::ops
