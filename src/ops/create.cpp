#include "ops/create.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"

namespace sureshot::ops {
namespace {

int64_t count_steps(const te::Scalar& start, const te::Scalar& limit, const te::Scalar& step,
                    DType counted_in) {
  if (step.integer == 0 && step.real == 0) refuse("the step of a range cannot be zero");
  if (!is_float(start.type)) {
    return ceil_div(checked_add(limit.integer, checked_mul(start.integer, -1)), step.integer);
  }
  const auto rounded = [&](double value) { return te::Scalar::of_real(counted_in, value).real; };
  const double count = std::ceil(rounded(rounded(limit.real - start.real) / step.real));
  if (!std::isfinite(count)) refuse("the range from {} to {} has no end", start.real, limit.real);
  return te::Scalar::of_real(DType::I64, count).integer;
}

}  // namespace

Tensor scalar(Builder& builder, const te::Scalar& value) {
  std::vector<std::byte> bytes(size_of(value.type));
  value.write(bytes.data());
  return builder.constant(value.type, {}, Bytes(std::move(bytes)));
}

Tensor scalar_like(const Tensor& x, double value) {
  return scalar(x.builder(), te::Scalar::of_real(x.type(), value));
}

Tensor integers(Builder& builder, std::vector<int64_t> values) {
  const Shape shape = {std::ssize(values)};
  return builder.constant(DType::I64, shape, Bytes(std::move(values)));
}

Tensor full(Builder& builder, const Shape& shape, const te::Scalar& value) {
  return builder.compute(shape, [&](const te::Indices&) { return te::Expr(value); });
}

Tensor range(Builder& builder, const te::Scalar& start, const te::Scalar& limit, const te::Scalar& step,
             DType counted_in) {
  const DType type = start.type;
  if (limit.type != type || step.type != type || !(is_float(type) || is_signed(type))) {
    refuse("a range needs three signed numbers of one type, but is given {}, {} and {}", name_of(type),
           name_of(limit.type), name_of(step.type));
  }
  const int64_t count = std::max<int64_t>(count_steps(start, limit, step, counted_in), 0);
  return builder.compute({count}, [&](const te::Indices& at) {
    return te::Expr(start) + te::cast(type, at[0]) * te::Expr(step);
  });
}

Tensor sizes(Builder& builder, const Shape& values) {
  if (is_fixed(values)) return integers(builder, values_of(values));
  return builder.compute({std::ssize(values)}, [&](const te::Indices& at) {
    return formula_at(Formulas(values.begin(), values.end()), at[0]);
  });
}

Tensor range(Builder& builder, DType type, const Dim& start, const Dim& limit, int64_t step) {
  if (step == 0 || step == INT64_MIN) refuse("the step of a range cannot be {}", step);
  const Dim count = greater(ceil_div(step > 0 ? limit - start : start - limit, std::abs(step)), 0);
  return builder.compute({count},
                         [&](const te::Indices& at) { return te::cast(type, at[0] * step + start); });
}

}  // namespace sureshot::ops
