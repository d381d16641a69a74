#include "ops/create.h"

#include <algorithm>
#include <cmath>

#include "ops/require_values.h"

namespace sureshot::ops {
namespace {

using te::Expr;

std::optional<Dim> whole_number(Builder& builder, const Expr& x) {
  if (!is_float(x.type())) return builder.formula_for(x);
  const std::optional<Dim> down = builder.formula_for(floor(x));
  return down && down == builder.formula_for(ceil(x)) ? down : std::nullopt;
}

std::optional<Dim> count_by_formula(Builder& builder, const Expr& start, const Expr& limit,
                                    const Expr& step) {
  if (is_float(start.type()) && !start.has_symbols() && !limit.has_symbols()) return std::nullopt;
  const std::optional<Dim> stride = whole_number(builder, step);
  if (!stride || !stride->is_constant()) return std::nullopt;
  const std::optional<Dim> first = whole_number(builder, start);
  const std::optional<Dim> last = first ? whole_number(builder, limit) : std::nullopt;
  if (!first || !last) return std::nullopt;
  const Dim length = stride->value() > 0 ? *last - *first : *first - *last;
  return greater(floor_div(length - 1, std::abs(std::max(stride->value(), -INT64_MAX))) + 1, 0);
}

Dim count_floats(Builder& builder, const Expr& start, const Expr& limit, const Expr& step) {
  const Expr count = ceil((limit - start) / step);
  require_that(builder, abs(count) < te::constant(count.type(), INFINITY), "the range has no end");
  return builder.size_from(max(te::cast(DType::I64, count), 0));
}

/// A length that does not fit in 64 bits turns negative, and stands for a count that is too large.
Dim count_integers(Builder& builder, const Expr& start, const Expr& limit, const Expr& step) {
  const Expr low = select(step > 0, start, limit);
  const Expr high = select(step > 0, limit, start);
  const Expr count = select(high - low > 0, floor_div(high - low - 1, abs(step)) + 1, INT64_MAX);
  return builder.size_from(select(low < high, count, 0));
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

Tensor range(Builder& builder, const Expr& start, const Expr& limit, const Expr& step, DType counted_in) {
  const DType type = start.type();
  if (limit.type() != type || step.type() != type || !(is_float(type) || is_signed(type))) {
    refuse("a range needs three signed numbers of one type, but is given {}, {} and {}", name_of(type),
           name_of(limit.type()), name_of(step.type()));
  }
  require_that(builder, !equal(step, te::constant(type, 0)), "the step of a range cannot be zero");
  std::optional<Dim> count = count_by_formula(builder, start, limit, step);
  if (!count) {
    const auto widened = [&](const Expr& x) { return te::cast(is_float(type) ? counted_in : DType::I64, x); };
    count = (is_float(type) ? count_floats : count_integers)(builder, widened(start), widened(limit),
                                                             widened(step));
  }
  return builder.compute({*count},
                         [&](const te::Indices& at) { return start + te::cast(type, at[0]) * step; });
}

Tensor sizes(Builder& builder, const Shape& values) {
  if (is_fixed(values)) return integers(builder, values_of(values));
  return builder.compute({std::ssize(values)}, [&](const te::Indices& at) {
    return formula_at(Formulas(values.begin(), values.end()), at[0]);
  });
}

}  // namespace sureshot::ops
