#include "ops/quantize.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {

using te::Expr;

namespace {

/// Whether zero points are known to be 0, and are few enough to look at.
bool are_all_zero(const Tensor& zero) {
  const auto known =
      element_count(zero.shape()).most() <= 1 << 16 ? zero.builder().known_elements(zero) : std::nullopt;
  return known && std::ranges::count(*known, 0, &te::Scalar::integer) == known->size();
}

Builder::Element centred_element(const Tensor& x, std::optional<Tensor> zero, DType type) {
  require_integer(x);
  x.builder().origin().is_quantized = true;
  if (zero) {
    require_same_type(x, *zero);
    require_broadcasts_to(*zero, x.shape());
    if (are_all_zero(*zero)) zero.reset();
  }
  return [=](const te::Indices& at) {
    const Expr number = te::cast(type, x(at));
    return zero ? number - te::cast(type, broadcast_load(*zero, at)) : number;
  };
}

}  // namespace

Tensor centre(const Tensor& x, const std::optional<Tensor>& zero, DType type) {
  return x.builder().compute(x.shape(), centred_element(x, zero, type));
}

Tensor scaled_matmul(const Tensor& a, const Tensor& b, const Tensor& scale) {
  return multiply(cast(matmul(a, b), scale.type()),
                  element_count(scale.shape()) == 1 ? reshape(scale, {}) : scale);
}

Tensor dequantize(const Tensor& x, const Tensor& scale, const std::optional<Tensor>& zero) {
  require_float(scale);
  require_broadcasts_to(scale, x.shape());
  const Builder::Element centred = centred_element(x, zero, scale.type());
  return x.builder().compute(x.shape(),
                             [&](const te::Indices& at) { return centred(at) * broadcast_load(scale, at); });
}

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
  require_float(scale);
  require_integer(zero);
  require_broadcasts_to(scale, x.shape());
  require_broadcasts_to(zero, x.shape());
  x.builder().origin().is_quantized = true;
  return x.builder().compute(x.shape(), [&](const te::Indices& at) {
    const Expr steps = round(te::cast(scale.type(), x(at)) / broadcast_load(scale, at));
    return te::cast(zero.type(), steps + te::cast(steps.type(), broadcast_load(zero, at)));
  });
}

Quantized quantize_to_fit(const Tensor& x) {
  require_float(x);
  const Axes all = axes_between(0, x.rank());
  const Tensor least = minimum(reshape(reduce_min(x, all), {}), scalar_like(x, 0));
  const Tensor most = maximum(reshape(reduce_max(x, all), {}), scalar_like(x, 0));
  const Tensor step = map(most, least, [](const Expr& a, const Expr& b) {
    return select(equal(a, b), like(a, 1), (a - b) / like(a, 255));
  });
  const Tensor zero = cast(round(divide(negate(least), step)), DType::U8);
  return {quantize(x, step, zero), step, zero};
}

}  // namespace sureshot::ops
