#include "ops/fourier.h"

#include <cmath>
#include <numbers>

#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// cos and -sin of each multiple of `1 / length` of a turn, as [length, 2].
///
/// Quarter turns keep their rounding errors. If they were exact, some bins of a flat signal would be exactly
/// 0 + 0i, and exporters write a phase as `atan(imaginary / real)`, which is then NaN.
Tensor roots_of_unity(Builder& builder, int64_t length) {
  std::vector<double> roots;
  for (int64_t k = 0; k < length; ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
    roots.insert(roots.end(), {std::cos(angle), -std::sin(angle)});
  }
  return builder.constant(DType::F64, {length, 2}, Bytes(std::move(roots)));
}

/// Likewise, computed by the run.
Tensor roots_of_unity(Builder& builder, const Dim& length) {
  if (length.is_constant()) return roots_of_unity(builder, length.value());
  return builder.compute({length, 2}, [&](const te::Indices& at) {
    const Expr angle = te::constant(DType::F64, 2 * std::numbers::pi) * te::cast(DType::F64, at[0]) /
                       te::cast(DType::F64, length);
    return select(at[1] < 1, math::cos(angle), -math::sin(angle));
  });
}

}  // namespace

Tensor fourier(const Tensor& x, int axis, const Dim& length, Transform transform) {
  constexpr int64_t kLongest = 1 << 20;
  require_float(x);
  const int last = x.rank() - 1;
  const std::string reason = fmt::format("cannot transform axis {} of {} with a length of {}", axis,
                                         to_string(x.shape()), to_string(length));
  if (axis == last) refuse("{}", reason);
  const Expr parts = x.dim(last);
  require_that(x.builder(), parts >= 1 && parts <= 2 && Expr(length) >= 1 && Expr(length) <= kLongest,
               reason);

  const bool to_real = transform == Transform::InverseHalf;
  const bool is_inverse = to_real || transform == Transform::Inverse;
  const Dim half = floor_div(length, 2) + 1;
  const Shape shape = with_axis(
      with_axis(x.shape(), axis, transform == Transform::ForwardHalf ? half : length), last, to_real ? 1 : 2);
  const Shape terms{lesser(x.dim(axis), to_real ? half : length), x.dim(last)};

  const Tensor roots = roots_of_unity(x.builder(), length);
  const Tensor sums =
      x.builder().reduce(shape, te::Reducer::Sum, terms, [&](const te::Indices& at, const te::Indices& r) {
        // (a + bi)(c + di) = (ac - bd) + (ad + bc)i
        const Expr part =
            roots({mod(at[axis] * r[0] * (is_inverse ? -1 : 1), length), mod(at[last] + r[1], 2)});
        Expr factor = select(at[last] < r[1], -part, part);
        if (to_real)
          factor = select(equal(mod(r[0] * 2, length), 0), factor, factor + factor);  // for its mirror image
        return te::cast(DType::F64, x(with_axis(with_axis(at, axis, r[0]), last, r[1]))) * factor;
      });
  return map(sums, [&](const Expr& sum) {
    return te::cast(x.type(), is_inverse ? sum * (like(sum, 1) / te::cast(DType::F64, length)) : sum);
  });
}

}  // namespace sureshot::ops
