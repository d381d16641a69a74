#include "ops/fft.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "ops/axes.h"

namespace sureshot::ops {
namespace {

using te::Expr;
using Complex = std::function<Expr(const Expr& part)>;

constexpr int64_t kUsualRadix = 32;     // a product this deep takes about as long as a pass over its result
constexpr int64_t kLargestRadix = 256;  // its matrix has 2 MiB

/// [part, rows, columns]: the numbers that lie at `numerator(row, column) / denominator` of a turn.
///
/// Quarter turns keep their rounding errors. If they were exact, some bins of a flat signal would be exactly
/// 0 + 0i, and exporters write a phase as `atan(imaginary / real)`, which is then NaN.
Tensor roots_of_unity(Builder& builder, int64_t rows, int64_t columns, int64_t denominator, int sign,
                      const std::function<int64_t(int64_t, int64_t)>& numerator = std::multiplies()) {
  const int64_t count = rows * columns;
  std::vector<double> parts(2 * count);
  for (int64_t i = 0; i < count; ++i) {
    const auto steps = static_cast<double>(numerator(i / columns, i % columns) % denominator);
    const double angle = 2 * std::numbers::pi * steps / static_cast<double>(denominator);
    parts[i] = std::cos(angle);
    parts[count + i] = sign * std::sin(angle);
  }
  return builder.constant(DType::F64, {2, rows, columns}, Bytes(std::move(parts)));
}

/// One part of `a * b`.
Expr times(const Complex& a, const Complex& b, const Expr& part) {
  return a(part) * b(0) + a(1 - part) * select(part < 1, -b(1), b(1));
}

/// The divisor that comes nearest to making the fewest stages, all alike.
int64_t radix_for(int64_t length) {
  const double size = std::log(length);
  const double wanted = size / std::max(std::ceil(size / std::log(kUsualRadix + 1)), 1.0);
  const auto distance = [&](int64_t radix) { return std::abs(std::log(radix) - wanted); };
  int64_t best = length;
  for (int64_t radix = 2; radix < std::min(length, kLargestRadix); ++radix) {
    if (length % radix == 0 && distance(radix) <= distance(best)) best = radix;
  }
  return length <= 2 * kUsualRadix ? length : best;
}

bool has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor < kLargestRadix; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/// A stage transforms the elements that lie `rest` apart, which settles the lowest digit of k. What is left
/// is a transform of `rest` elements for each value of that digit. The digits join the batch, after its
/// `given` axes; in memory they follow the positions, so that vectors can run along them.
Sequences cooley_tukey(Builder& builder, const Sequences& x, const Shape& batch, size_t given, int64_t length,
                       int64_t parts, int sign) {
  const int64_t radix = radix_for(length);
  const int64_t rest = length / radix;
  const auto place = [given](auto at, const auto& position, const auto& part, const auto& digit) {
    at.insert(at.begin() + given, position);
    at.insert(at.end(), {part, digit});
    return at;
  };
  const auto batch_of = [given](te::Indices at) {
    at.erase(at.begin() + given);
    at.resize(at.size() - 2);
    return at;
  };
  const Shape shape = place(batch, Dim(rest), Dim(2), Dim(radix));
  const int part_axis = static_cast<int>(shape.size()) - 2;

  const Tensor roots = roots_of_unity(builder, radix, radix, radix, sign);
  const Tensor matrix = builder.compute({radix, parts, 2, radix}, [&](const te::Indices& at) {
    const Expr root = roots({mod(at[1] + at[2], 2), at[0], at[3]});
    return select(at[2] < at[1], -root, root);
  });
  const Tensor sums =
      builder.reduce(shape, te::Reducer::Sum, {radix, parts}, [&](const auto& at, const auto& r) {
        return x(batch_of(at), r[0] * rest + at[given], r[1]) *
               matrix({r[0], r[1], at[part_axis], at.back()});
      });
  builder.set_order(sums, axes_between(0, sums.rank()));
  if (rest == 1) {
    return
        [=](const te::Indices& at, const Expr& k, const Expr& part) { return sums(place(at, 0, part, k)); };
  }

  const Tensor twiddles = roots_of_unity(builder, rest, radix, length, sign);
  const Tensor turned = builder.compute(shape, [&](const te::Indices& at) {
    return times([&](const Expr& part) { return sums(with_axis(at, part_axis, part)); },
                 [&](const Expr& part) { return twiddles({part, at[given], at.back()}); }, at[part_axis]);
  });
  const Sequences for_each_digit = [&](const te::Indices& at, const Expr& position, const Expr& part) {
    return turned(place(te::Indices(at.begin(), at.end() - 1), position, part, at.back()));
  };
  const Sequences later = cooley_tukey(builder, for_each_digit, appended(batch, radix), given, rest, 2, sign);
  return [=](const te::Indices& at, const Expr& k, const Expr& part) {
    return later(appended(at, mod(k, radix)), floor_div(k, radix), part);
  };
}

/// Computes them once, as [batch..., part, position].
Sequences stored(Builder& builder, const Sequences& x, const Shape& batch, int64_t length, int64_t parts) {
  const Tensor all = builder.compute(appended(appended(batch, parts), length), [&](const te::Indices& at) {
    return x({at.begin(), at.end() - 2}, at.back(), at.end()[-2]);
  });
  builder.set_order(all, axes_between(0, all.rank()));
  return [all](const te::Indices& at, const Expr& position, const Expr& part) {
    return all(appended(appended(at, part), position));
  };
}

/// As `2 n k = n^2 + k^2 - (k - n)^2`, the transform is a convolution between two products with a chirp.
Sequences bluestein(Builder& builder, const Sequences& x, const Shape& batch, int64_t length, int64_t parts,
                    int sign) {
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  const Expr zero = te::constant(DType::F64, 0);
  const Tensor chirp =
      roots_of_unity(builder, 1, length, 2 * length, sign, [](int64_t, int64_t n) { return n * n; });
  const auto chirp_at = [chirp](const Expr& n) {
    return [=](const Expr& part) { return chirp({part, 0, n}); };
  };

  const Sequences signal = [&](const te::Indices& at, const Expr& n, const Expr& part) {
    const Complex own = [&](const Expr& which) { return guard(which < parts, x(at, n, which), zero); };
    return guard(n < length, times(own, chirp_at(n), part), zero);
  };
  const Sequences filter = [&](const te::Indices&, const Expr& n, const Expr& part) {
    const Expr distance = min(n, size - n);
    const Expr scale =
        select(part < 1, te::constant(DType::F64, 1.0 / size), te::constant(DType::F64, -1.0 / size));
    return guard(distance < length, chirp_at(distance)(part) * scale, zero);
  };
  const Sequences a = fast_fourier(builder, signal, batch, size, 2, -1);
  const Sequences b = stored(builder, fast_fourier(builder, filter, {}, size, 2, -1), {}, size, 2);
  const Sequences product = [&](const te::Indices& at, const Expr& k, const Expr& part) {
    return times([&](const Expr& which) { return a(at, k, which); },
                 [&](const Expr& which) { return b({}, k, which); }, part);
  };
  const Sequences convolved = fast_fourier(builder, product, batch, size, 2, 1);
  return [=](const te::Indices& at, const Expr& k, const Expr& part) {
    return times([&](const Expr& which) { return convolved(at, k, which); }, chirp_at(k), part);
  };
}

}  // namespace

Sequences fast_fourier(Builder& builder, const Sequences& x, const Shape& batch, int64_t length,
                       int64_t parts, int sign) {
  if (!has_small_factors(length)) return bluestein(builder, x, batch, length, parts, sign);
  return cooley_tukey(builder, stored(builder, x, batch, length, parts), batch, batch.size(), length, parts,
                      sign);
}

}  // namespace sureshot::ops
