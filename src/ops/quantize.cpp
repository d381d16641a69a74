#include "ops/quantize.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::ops {

using te::Expr;

Tensor centre(const Tensor& x, const std::optional<Tensor>& zero, DType type) {
  require_integer(x);
  x.builder().origin().is_quantized = true;
  if (!zero) return cast(x, type);
  require_same_type(x, *zero);
  require_broadcasts_to(*zero, x.shape());
  const auto known =
      element_count(zero->shape()).value() <= 1 << 16 ? x.builder().known_elements(*zero) : std::nullopt;
  if (known && std::ranges::count(*known, 0, &te::Scalar::integer) == known->size()) return cast(x, type);
  return subtract(cast(x, type), cast(*zero, type));
}

Tensor dequantize(const Tensor& x, const Tensor& scale, const std::optional<Tensor>& zero) {
  require_float(scale);
  require_broadcasts_to(scale, x.shape());
  return multiply(centre(x, zero, scale.type()), scale);
}

Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
  require_integer(zero);
  require_broadcasts_to(scale, x.shape());
  require_broadcasts_to(zero, x.shape());
  x.builder().origin().is_quantized = true;
  const Tensor steps = round(divide(cast(x, scale.type()), scale));
  return cast(add(steps, cast(zero, steps.type())), zero.type());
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
