#include "ops/fourier.h"

#include <numbers>

#include "ops/axes.h"
#include "ops/elementary.h"
#include "ops/fft.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/require_values.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

/// For a length that varies: a sum over all positions for each k.
Sequences by_definition(Builder& builder, const Sequences& x, const Shape& batch, const Dim& length,
                        const Shape& wanted, int64_t parts, int sign) {
  const Tensor roots = builder.compute({length, 2}, [&](const te::Indices& at) {
    const Expr angle = te::constant(DType::F64, 2 * std::numbers::pi) * te::cast(DType::F64, at[0]) /
                       te::cast(DType::F64, length);
    return select(at[1] < 1, math::cos(angle), math::sin(angle) * like(angle, sign));
  });
  const Shape shape = appended(appended(batch, wanted[0]), wanted[1]);
  const Tensor sums =
      builder.reduce(shape, te::Reducer::Sum, {length, parts}, [&](const auto& at, const auto& r) {
        // (a + bi)(c + di) = (ac - bd) + (ad + bc)i
        const Expr root = roots({mod(at.end()[-2] * r[0], length), mod(at.back() + r[1], 2)});
        return x({at.begin(), at.end() - 2}, r[0], r[1]) * select(at.back() < r[1], -root, root);
      });
  return [sums](const te::Indices& at, const Expr& k, const Expr& part) {
    return sums(appended(appended(at, k), part));
  };
}

}  // namespace

Tensor fourier(const Tensor& x, int axis, const Dim& length, Transform transform) {
  constexpr int64_t kLongest = 1 << 20;
  require_float(x);
  Builder& builder = x.builder();
  const int last = x.rank() - 1;
  const std::string reason = fmt::format("cannot transform axis {} of {} with a length of {}", axis,
                                         to_string(x.shape()), to_string(length));
  if (axis == last) refuse("{}", reason);
  const Expr given_parts = x.dim(last);
  require_that(builder, given_parts >= 1 && given_parts <= 2 && Expr(length) >= 1 && Expr(length) <= kLongest,
               reason);

  const bool to_real = transform == Transform::InverseHalf;
  const bool is_inverse = to_real || transform == Transform::Inverse;
  const Dim half = floor_div(length, 2) + 1;
  const Shape wanted{transform == Transform::ForwardHalf ? half : length, to_real ? 1 : 2};
  const auto batch_of = [&](auto all) {
    all.pop_back();
    all.erase(all.begin() + axis);
    return all;
  };

  // The upper bins of a real signal are the conjugates of the lower.
  const Sequences signal = [&](te::Indices at, const Expr& n, const Expr& part) {
    const Expr position = to_real ? min(n, Expr(length) - n) : n;
    at.insert(at.begin() + axis, position);
    const Expr element = te::cast(DType::F64, x(appended(at, part)));
    return guard(position < x.dim(axis) && part < given_parts,
                 select(part > 0 && position < n, -element, element), like(element, 0));
  };
  const Shape batch = batch_of(x.shape());
  const int64_t parts = x.dim(last) == 1 ? 1 : 2;
  const int sign = is_inverse ? 1 : -1;
  const Sequences spectrum = length.is_constant()
                                 ? fast_fourier(builder, signal, batch, length.value(), parts, sign)
                                 : by_definition(builder, signal, batch, length, wanted, parts, sign);

  const Shape shape = with_axis(with_axis(x.shape(), axis, wanted[0]), last, wanted[1]);
  const Tensor result = builder.compute(shape, [&](const te::Indices& at) {
    const Expr sum = spectrum(batch_of(at), at[axis], at.back());
    return te::cast(x.type(), is_inverse ? sum * (like(sum, 1) / te::cast(DType::F64, length)) : sum);
  });
  builder.set_order(result, axes_between(0, x.rank()));
  return result;
}

}  // namespace sureshot::ops
