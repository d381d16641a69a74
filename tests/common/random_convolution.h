#pragma once

#include "tests/common/random_graph.h"

namespace sureshot::test {

inline Graph random_convolution(Random& random) {
  Builder builder;
  const auto weights = [&](const Shape& shape) {
    return builder.constant(DType::F32, shape, random.elements(DType::F32, element_count(shape).value()));
  };
  const auto [taps, stride] = random.among<std::pair<int64_t, int64_t>>(
      {{3, 1}, {3, 1}, {3, 1}, {2, 1}, {5, 1}, {7, 2}, {4, 2}, {11, 4}});
  const auto window = [&, taps = taps, stride = stride] {
    return ops::Window{.size = taps,
                       .stride = stride,
                       .pad_before = random.one_in(2) ? 0 : random.between(0, taps / 2),
                       .pad_after = random.between(0, taps / 2)};
  };
  const auto side = [&, taps = taps, stride = stride] { return taps + random.between(2, 19) * stride; };
  const int64_t channels = stride > 1 ? 2 : random.among({2, 3, 18});
  Tensor x = builder.input("x", DType::F32, {random.between(1, 2), channels, side(), side()});
  if (random.one_in(2)) x = ops::tanh(x);
  const std::vector windows{window(), window()};
  const Tensor filters = weights({random.among({2, 5, 17}), channels, taps, taps});
  const Tensor sums = ops::conv(x, filters, std::nullopt, windows, 1);
  const Tensor y = ops::scale(sums, 0.1 / static_cast<double>(taps));
  builder.output("y", random.one_in(2) ? y
                                       : ops::max_pool(ops::relu(ops::add(y, weights(y.shape()))),
                                                       {{.size = 2}, {.size = 2}}));
  return std::move(builder).finish();
}

}  // namespace sureshot::test
