#pragma once

#include <algorithm>

#include "graph/builder.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/axes.h"
#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/logic.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pad.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "tests/common/random.h"

namespace sureshot::test {

/// Small networks with awkward shapes, shared values, views and several outputs. Values stay near 1 in size.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : random_(seed) {}

  Graph build(int64_t most_layers = 5) && {
    Tensor x = input(random_shape());
    for (int64_t layers = random_.between(1, most_layers); layers > 0; --layers) {
      earlier_.push_back(x);
      x = layer(x);
    }
    builder_.output("last", x);
    if (random_.one_in(3)) builder_.output("earlier", earlier_[random_.between(0, earlier_.size() - 1)]);
    return std::move(builder_).finish();
  }

 private:
  static constexpr int64_t kLarge = 5000;  // elements; the interpreter is slow

  int64_t size() { return random_.among<int64_t>({1, 2, 3, 5, 7, 8, 9, 12, 16, 17, 24, 33, 50}); }
  int axis_of(const Tensor& x) { return static_cast<int>(random_.between(0, x.rank() - 1)); }
  static int64_t count(const Shape& shape) { return element_count(shape).value(); }

  Shape random_shape() {
    if (random_.one_in(8)) return {random_.between(1, 20), random_.among<int64_t>({200, 391, 512})};
    Shape shape;
    do {
      shape = {random_.between(1, 2), size(), size(), size()};
      shape.erase(shape.begin(), shape.begin() + random_.among({0, 0, 0, 1, 1, 2}));
    } while (count(shape) > kLarge / 2);
    return shape;
  }

  Tensor input(const Shape& shape, DType type = DType::F32) {
    return builder_.input("x" + std::to_string(builder_.graph().inputs.size()), type, shape);
  }

  Tensor weights(const Shape& shape) {
    return builder_.constant(DType::F32, shape, random_.elements(DType::F32, count(shape)));
  }
  Tensor operand(const Shape& shape) { return random_.one_in(4) ? input(shape) : weights(shape); }
  static Tensor shrink(const Tensor& x, int64_t terms) {
    return ops::multiply(x, ops::scalar_like(x, 1 / std::sqrt(terms)));
  }

  std::vector<ops::Window> windows(const Tensor& x) {
    std::vector<ops::Window> result;
    for (int axis = 2; axis < x.rank(); ++axis) {
      const int64_t taps = random_.among<int64_t>({1, 2, 3, 3, 3, 5});
      ops::Window window{taps, random_.among<int64_t>({1, 1, 2, 3}), random_.among<int64_t>({1, 1, 1, 2})};
      window.pad_before = random_.between(0, taps / 2);
      window.pad_after = random_.between(0, taps / 2);
      const bool fits = (taps - 1) * window.dilation < x.dim(axis).value();
      result.push_back(fits ? window : ops::Window{});
    }
    return result;
  }

  Tensor convolve(const Tensor& x) {
    const int64_t channels = x.dim(1).value();
    const int64_t groups = random_.one_in(3) ? channels : channels % 2 == 0 && random_.one_in(3) ? 2 : 1;
    const int64_t most = std::max<int64_t>(kLarge * channels / count(x.shape()) / groups, 1);
    const std::vector<ops::Window> sliding = windows(x);
    Shape shape{
        groups *
            std::min(groups == channels && groups > 1 ? random_.among<int64_t>({1, 1, 2}) : size(), most),
        channels / groups};
    for (const ops::Window& window : sliding) shape.emplace_back(window.size);
    const auto bias = random_.one_in(2) ? std::optional(weights({shape[0]})) : std::nullopt;
    const Tensor y = ops::conv(x, operand(shape), bias, sliding, groups);
    return shrink(random_.one_in(3) ? normalize_channels(y) : y, count(shape) / shape[0].value());
  }

  Tensor normalize_channels(const Tensor& x) {
    const Shape each{x.dim(1)};
    return ops::batch_norm(x, weights(each), weights(each), weights(each), ops::abs(weights(each)), 1);
  }

  Tensor multiply(const Tensor& x) {
    const Dim depth = x.dim(x.rank() - 1);
    Shape shape = random_.one_in(3) && x.rank() > 1 ? x.shape() : Shape(2);
    shape[shape.size() - 2] =
        std::min(size(), std::max<int64_t>(kLarge * depth.value() / count(x.shape()), 1));
    shape.back() = depth;
    ops::Axes swapped = ops::axes_between(0, static_cast<int>(shape.size()));
    std::swap(swapped.back(), swapped[swapped.size() - 2]);
    if (random_.one_in(2))
      return shrink(ops::matmul(x, ops::transpose(operand(shape), swapped)), depth.value());
    std::swap(shape.back(), shape[shape.size() - 2]);
    return shrink(ops::matmul(x, operand(shape)), depth.value());
  }

  Tensor move(const Tensor& x) {
    const int axis = axis_of(x);
    const int64_t extent = x.dim(axis).value();
    switch (random_.between(0, 4)) {
      case 0: {
        ops::Axes order = ops::axes_between(0, x.rank());
        std::swap(order[axis], order[axis_of(x)]);
        return ops::transpose(x, order);
      }
      case 1: {
        int64_t rows = size();
        while (count(x.shape()) % rows != 0) --rows;
        return ops::reshape(x, {1, rows, count(x.shape()) / rows});
      }
      case 2: {
        const int64_t start = random_.between(0, extent - 1);
        return random_.one_in(3) ? ops::slice(x, {{axis, start, start + 1, -1}})
                                 : ops::slice(x, {{axis, start, (extent - start + 1) / 2, 2}});
      }
      case 3: {
        const auto margins =
            ops::with_axis(std::vector<ops::Margins>(x.rank()), axis, {random_.between(0, 2), 1});
        return random_.one_in(2) ? ops::pad(x, margins, ops::Border::Edge)
                                 : ops::pad(x, margins, ops::scalar_like(x, random_.between(0, 1)));
      }
      default: return extent > 1 ? ops::gather(x, input({random_.between(1, extent)}, DType::I64), axis) : x;
    }
  }

  Tensor along_rows(const Tensor& x) {
    const int first = random_.one_in(2) ? x.rank() - 1 : axis_of(x);
    const ops::Axes axes = ops::axes_between(first, random_.one_in(2) ? first + 1 : x.rank());
    switch (random_.between(0, 5)) {
      case 0: return ops::softmax(x, axes);
      case 1: return ops::log_softmax(x, axes);
      case 2: return ops::standardize(x, axes, 0.1).value;
      case 3: return ops::reduce_log_sum_exp(x, axes);
      case 4: return ops::reduce_max(x, axes);
      default: return ops::reduce_mean(x, axes);
    }
  }

  Tensor combine(const Tensor& x) {
    const auto alike = std::ranges::find(earlier_, x.shape(), &Tensor::shape);
    const Tensor other = random_.one_in(2) ? *alike : operand(ops::with_axis(x.shape(), axis_of(x), 1));
    switch (random_.between(0, 3)) {
      case 0: return ops::multiply(x, ops::sigmoid(other));
      case 1: return ops::where(ops::less(other, x), x, other);
      default: return ops::add(x, other);
    }
  }

  Tensor join(const Tensor& x) {
    const int axis = random_.one_in(2) ? std::min(1, x.rank() - 1) : axis_of(x);
    const Tensor other = random_.one_in(3) ? x : ops::tanh(x);
    const Tensor both = ops::concat({x, other}, axis);
    return random_.one_in(2) ? both
                             : ops::concat({x, other, ops::slice(ops::relu(both), {{axis, 0, 1}})}, axis);
  }

  Tensor layer(const Tensor& x) {
    const bool is_image = x.rank() >= 3;
    switch (random_.between(0, 11)) {
      case 0:
      case 1:
      case 2: return is_image ? convolve(x) : multiply(x);
      case 3: return multiply(x);
      case 4:
        return !is_image           ? x
               : random_.one_in(2) ? ops::max_pool(x, windows(x))
                                   : ops::average_pool(x, windows(x), random_.one_in(2));
      case 5:
      case 6: return move(x);
      case 7: return along_rows(x);
      case 8: return combine(x);
      case 9: return count(x.shape()) < kLarge / 2 ? join(x) : x;
      case 10: return ops::relu(normalize_channels(x));
      default: return ops::gelu(x);
    }
  }

  Random random_;
  Builder builder_;
  std::vector<Tensor> earlier_;
};

inline std::vector<Bytes> random_inputs(const Graph& graph, Random& random) {
  std::vector<Bytes> inputs;
  for (const Port& port : graph.inputs) {
    const Value& input = graph[port.value];
    inputs.push_back(random.elements(input.type, element_count(input.shape).value(), random.texture()));
  }
  return inputs;
}

}  // namespace sureshot::test
