#pragma once

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/block_weights.h"
#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/create.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/view.h"
#include "tests/common/random.h"

namespace sureshot::test {

/// Any bytes, or only the ends of both byte types' ranges, where a sum would saturate.
inline Bytes random_bytes(Random& random, int64_t count) {
  const bool are_extreme = random.one_in(4);
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes)
    byte = are_extreme ? random.among({0, 127, 128, 255, 255}) : random.between(0, 255);
  return Bytes(std::move(bytes));
}

/// Small quantised networks, as quantisers write them. Every scale is a power of two, so that no float
/// rounds, and any rewriting of one must give exactly the same results.
class RandomQuantized {
 public:
  explicit RandomQuantized(Random& random) : random_(random) {}

  Graph build() && {
    const bool is_image = !random_.one_in(3);
    const Shape shape = is_image ? Shape{random_.between(1, 2), random_.among({1, 3, 4, 6, 17}),
                                         random_.between(3, 8), random_.between(3, 11)}
                                 : Shape{random_.between(1, 14), random_.among({1, 2, 7, 32, 70, 601})};
    Codes x{builder_.input("x", byte_type(), shape), 1};
    x.zero = zero_point(x.bytes.type());
    for (int64_t layers = random_.between(1, 3); layers > 0; --layers) {
      x = requantized(is_image ? convolution(x) : product(x));
      x = follower(x, is_image);
    }
    builder_.output("y", random_.one_in(2) ? x.bytes : real(x));
    return std::move(builder_).finish();
  }

 private:
  struct Codes {
    Tensor bytes;
    double scale;
    std::optional<Tensor> zero;
  };
  /// Floats, and the size of a step that suits them.
  struct Real {
    Tensor values;
    double step;
  };

  DType byte_type() { return random_.among({DType::U8, DType::I8}); }
  Tensor bytes(DType type, const Shape& shape) {
    return builder_.constant(type, shape, random_bytes(random_, element_count(shape).value()));
  }
  Tensor number(double value) { return ops::scalar(builder_, te::Scalar::of_real(DType::F32, value)); }
  Tensor zero_point(DType type) {
    return ops::scalar(builder_, random_.one_in(3) ? te::Scalar::lowest(type)
                                                   : te::Scalar::of_integer(type, random_.between(0, 255)));
  }
  Tensor real(const Codes& x) { return ops::dequantize(x.bytes, number(x.scale), x.zero); }

  Codes requantized(const Real& x) {
    const Tensor zero = zero_point(byte_type());
    return {ops::quantize(x.values, number(x.step), zero), x.step, zero};
  }

  /// `multiply` takes the two factors. `channels` is the shape of what the weights have for each channel.
  Real layer(const Codes& x, const Shape& shape, const Shape& channels,
             const std::function<Tensor(const Tensor&, const Tensor&)>& multiply) {
    const Tensor weights = bytes(byte_type(), shape);
    const std::optional<Tensor> zero =
        random_.one_in(2) ? std::nullopt
                          : std::optional(bytes(weights.type(), random_.one_in(2) ? Shape() : channels));
    const double step = x.scale * 256;
    if (random_.one_in(3)) {  // as QLinearConv and MatMulInteger are imported
      const Tensor sums = multiply(ops::centre(x.bytes, x.zero), ops::centre(weights, zero));
      return {ops::scale(ops::cast(sums, DType::F32), x.scale), step};
    }
    std::vector<float> scales(element_count(channels).value());
    for (float& scale : scales) scale = random_.among({0.5F, 1.0F, 2.0F});
    const Tensor scale =
        random_.one_in(2) ? number(1) : builder_.constant(DType::F32, channels, Bytes(std::move(scales)));
    const Tensor sums = multiply(real(x), ops::dequantize(weights, scale, zero));
    return {random_.one_in(2) ? ops::relu(sums) : sums, step};
  }

  Real product(const Codes& x) {
    const int64_t columns = random_.among({1, 5, 16, 40, 67});
    if (random_.one_in(5)) {  // neither factor is a constant
      const bool is_qdq = random_.one_in(2);
      const Tensor factor = is_qdq ? real(x) : ops::centre(x.bytes, x.zero);
      const Tensor square = ops::matmul(factor, ops::transpose_matrices(factor));
      return {ops::cast(square, DType::F32), (is_qdq ? x.scale * x.scale : 1) * 4096};
    }
    return layer(x, {x.bytes.dim(1), columns}, {1, columns}, ops::matmul);
  }

  Real convolution(const Codes& x) {
    const int64_t channels = x.bytes.dim(1).value();
    const int64_t groups = random_.one_in(4) ? channels : channels % 2 == 0 && random_.one_in(3) ? 2 : 1;
    const int64_t filters = groups == channels && groups > 1 ? groups : groups * random_.among({2, 8, 19});
    std::vector<ops::Window> windows;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t taps = random_.among({1, 2, 3, 3, 5});
      const int64_t dilation = random_.one_in(5) ? 2 : 1;
      const int64_t pad = (taps - 1) * dilation;
      const int64_t before = random_.between(0, pad);
      windows.push_back({taps, random_.among({1, 1, 2}), dilation, before, pad - before});
    }
    return layer(
        x, {filters, channels / groups, windows[0].size, windows[1].size}, {filters, 1, 1, 1},
        [&](const Tensor& a, const Tensor& b) { return ops::conv(a, b, std::nullopt, windows, groups); });
  }

  Codes follower(const Codes& x, bool is_image) {
    const std::vector<ops::Window> windows(2, {.size = 2, .pad_after = 1});
    switch (random_.between(0, is_image ? 6 : 3)) {
      case 0:
        return requantized(
            {ops::add(real(x), real(requantized({ops::relu(real(x)), x.scale}))), 2 * x.scale});
      case 1: return requantized({ops::concat({real(x), ops::negate(real(x))}, 1), x.scale});
      case 2: {
        const Tensor gate =
            real(requantized({ops::sigmoid(ops::scale(real(x), 1 / (32 * x.scale))), 1.0 / 256}));
        return requantized({ops::multiply(real(x), gate), x.scale});
      }
      case 4:
        return {ops::quantize(ops::max_pool(real(x), windows), number(x.scale), x.zero.value()), x.scale,
                x.zero};
      case 5: return {ops::max_pool(x.bytes, windows), x.scale, x.zero};
      case 6: return requantized({ops::sum_pool(real(x), windows), 4 * x.scale});
      default: return x;
    }
  }

  Random& random_;
  Builder builder_;
};

/// A product of floats and block weights, which lie with either axis innermost.
inline Graph random_block_product(Random& random) {
  Builder builder;
  const int64_t bits = random.among({2, 4, 4, 8});
  const int64_t block = random.among({4, 16, 32, 32, 96});
  const int64_t blocks = random.between(1, 5);
  const int64_t columns = random.among({4, 16, 36, 68});
  const int axis = random.one_in(4) ? 0 : 1;
  const auto shape = [&](int64_t depth) { return axis == 1 ? Shape{columns, depth} : Shape{depth, columns}; };

  const int64_t size = columns * blocks * block * bits / 8;
  const Tensor bytes = builder.constant(DType::U8, {size}, random_bytes(random, size));
  std::vector<uint8_t> zeros(columns * blocks);
  for (uint8_t& zero : zeros) zero = random.between(0, (1 << bits) - 1);
  const Tensor scales =
      builder.constant(DType::F32, shape(blocks), random.elements(DType::F32, columns * blocks));
  const Tensor zero =
      random.among({builder.constant(DType::U8, shape(blocks), Bytes(std::move(zeros))),
                    ops::scalar_like(scales, 1 << (bits - 1)), ops::scalar_like(scales, 0.5)});
  const Tensor weights =
      ops::decode({{bytes, shape(blocks * block), bits, random.one_in(4)}, scales, zero, axis, block});

  const Tensor x = builder.input("x", DType::F32, {random.among({1, 3, 20, 20}), blocks * block});
  builder.output("y", ops::matmul(x, axis == 1 ? ops::transpose_matrices(weights) : weights));
  return std::move(builder).finish();
}

}  // namespace sureshot::test
