#include "ops/normalize.h"

#include "ops/arithmetic.h"
#include "ops/create.h"
#include "ops/elementary.h"
#include "ops/map.h"
#include "ops/power.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/error.h"

namespace sureshot::ops {
namespace {

using te::Expr;

Tensor inverse_root(const Tensor& variance, double epsilon) {
  require_float(variance);
  return map(variance,
             [&](const Expr& v) { return like(v, 1) / te::apply(te::Op::Sqrt, {v + like(v, epsilon)}); });
}

Tensor scale_and_shift(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  return map_channels(map_channels(x, scale, std::multiplies()), shift, std::plus());
}

/// The mean over some axes, to twice the digits of a float. Where it is large beside the deviation, as on a
/// blank page, even its last digit would be magnified. So a second pass finds what the first has left over.
class Centre {
 public:
  Centre(const Tensor& x, const Axes& axes)
      : x_(x), rough_(reduce_mean(x, axes)), rest_(reduce_mean(subtract(x, rough_), axes)) {}

  Tensor mean() const { return add(rough_, rest_); }
  /// Each call gives a new tensor, which its one reader computes in passing.
  Tensor deviations() const { return subtract(subtract(x_, rough_), rest_); }

 private:
  Tensor x_;
  Tensor rough_;
  Tensor rest_;
};

}  // namespace

Tensor softmax(const Tensor& x, const Axes& axes) {
  const Tensor powers = exp(subtract(x, reduce_max(x, axes)));
  return multiply(powers, reciprocal(reduce_sum(powers, axes)));
}

Tensor log_softmax(const Tensor& x, const Axes& axes) {
  const Tensor shifted = subtract(x, reduce_max(x, axes));
  // A maximum's term is exactly 1. Those are counted apart, or their sum would round away the small ones,
  // which are all that a likely class's result consists of.
  const auto sum_of = [&](const Unary& term) { return reduce_sum(map_floats(shifted, term), axes); };
  const Tensor maxima =
      sum_of([](const Expr& v) { return select(equal(v, like(v, 0)), like(v, 1), like(v, 0)); });
  const Tensor others = sum_of([](const Expr& v) { return select(equal(v, like(v, 0)), v, math::exp(v)); });
  return subtract(shifted, map(maxima, others, [](const Expr& count, const Expr& rest) {
                    return math::log1p((count - like(count, 1)) + rest);
                  }));
}

Standardized standardize(const Tensor& x, const Axes& axes, double epsilon) {
  // mean(x * x) - mean(x) ^ 2 would save a pass, but cancel where the mean is large.
  const Centre centre(x, axes);
  const Tensor inverse_deviation = inverse_root(reduce_mean(square(centre.deviations()), axes), epsilon);
  return {multiply(centre.deviations(), inverse_deviation), centre.mean(), inverse_deviation};
}

Tensor mean_variance_normalize(const Tensor& x, const Axes& axes, double epsilon) {
  const Centre centre(x, axes);
  const Tensor deviation = sqrt(reduce_mean(square(centre.deviations()), axes));
  return divide(centre.deviations(), add(deviation, scalar_like(x, epsilon)));
}

Tensor inverse_rms(const Tensor& x, const Axes& axes, double epsilon) {
  return inverse_root(reduce_mean(square(x), axes), epsilon);
}

Tensor rms_normalize(const Tensor& x, const Axes& axes, double epsilon) {
  return multiply(x, inverse_rms(x, axes, epsilon));
}

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, const Tensor& mean,
                  const Tensor& variance, double epsilon) {
  for (const Tensor& parameter : {scale, shift, mean, variance}) require_one_per_channel(parameter, x);
  const Tensor factor = multiply(scale, inverse_root(variance, epsilon));
  return scale_and_shift(x, factor, subtract(shift, multiply(mean, factor)));
}

BatchNormalized training_batch_norm(const Tensor& x, const Tensor& scale, const Tensor& shift,
                                    double epsilon) {
  for (const Tensor& parameter : {scale, shift}) require_one_per_channel(parameter, x);
  Axes others = axes_between(0, x.rank());
  std::erase(others, 1);
  const Centre centre(x, others);
  const Tensor variance = reduce_mean(square(centre.deviations()), others);
  const Tensor standard = multiply(centre.deviations(), inverse_root(variance, epsilon));
  return {scale_and_shift(standard, scale, shift), squeeze(centre.mean(), others), squeeze(variance, others)};
}

Tensor instance_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, double epsilon) {
  return scale_and_shift(standardize(x, axes_between(2, x.rank()), epsilon).value, scale, shift);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& shift, double epsilon) {
  require_rank_at_least(x, 2);
  const Tensor standard = standardize(split_axis(x, 1, groups), axes_between(2, x.rank() + 1), epsilon).value;
  return scale_and_shift(reshape(standard, x.shape()), scale, shift);
}

Tensor local_response_norm(const Tensor& x, int64_t size, double alpha, double beta, double bias) {
  require_rank_at_least(x, 2);
  require_float(x);
  if (size < 1) refuse("the size must be positive, but is {}", size);
  const int64_t before = std::min((size - 1) / 2, x.dim(1).most());
  const int64_t after = std::min(size / 2, x.dim(1).most());
  const Tensor sums = x.builder().reduce(
      x.shape(), te::Reducer::Sum, {before + 1 + after}, [&](const auto& at, const auto& r) {
        const Expr channel = at[1] + r[0] - before;
        const Expr element = x(with_axis(at, 1, channel));
        return guard(channel >= 0 && channel < x.dim(1), element * element, like(element, 0));
      });
  const double weight = alpha / static_cast<double>(size);
  const Tensor energy = map(sums, [&](const Expr& sum) { return sum * like(sum, weight) + like(sum, bias); });
  return multiply(x, power(energy, scalar_like(x, -beta)));
}

}  // namespace sureshot::ops
