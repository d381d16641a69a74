#pragma once

#include "ops/attention.h"
#include "ops/compact.h"
#include "ops/resize.h"
#include "ops/scan.h"
#include "ops/sort.h"
#include "support/limits.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {

/// Small networks on images [n, channels, h, w], each of whose other sizes is a symbol more often than not.
/// With an odd seed the symbols are open, and their usual value is the largest that a test should try.
class RandomOpenGraph {
 public:
  explicit RandomOpenGraph(uint64_t seed) : random_(seed), is_open_(seed % 2 == 1) {}

  Graph build() && {
    const Dim n = size("n", random_.between(0, 1), 3);
    const Dim h = size("h", random_.between(1, 4), random_.between(5, 14));
    const Dim w = size("w", random_.between(1, 4), random_.among({9, 21, 40}));
    builder_.set_symbols(symbols_);
    Tensor x = input({n, channels(), h, w});
    for (int64_t layers = random_.between(1, 4); layers > 0; --layers) {
      x = layer(x);
      if (random_.one_in(6)) builder_.output("y" + std::to_string(layers), x);
    }
    builder_.output("y", random_.one_in(4) ? ending(x) : x);
    return std::move(builder_).finish();
  }

 private:
  Dim size(const std::string& name, int64_t least, int64_t most) {
    if (random_.one_in(4)) return random_.between(std::max<int64_t>(least, 1), most);
    symbols_.push_back({name, {least, is_open_ ? limits::kSize : most}});
    if (is_open_) symbols_.back().usual = most;
    return dim_of(symbols_, static_cast<int>(symbols_.size()) - 1);
  }

  int64_t channels() { return random_.among({1, 2, 4, 5, 8, 18}); }

  Tensor input(const Shape& shape) {
    return builder_.input("x" + std::to_string(builder_.graph().inputs.size()), DType::F32, shape);
  }

  Tensor weights(const Shape& shape) {
    const Dim count = element_count(shape);
    const Tensor plain = builder_.constant(DType::F32, shape, random_.elements(DType::F32, count.value()));
    return ops::scale(plain,
                      std::sqrt(static_cast<double>(shape[0].value()) / static_cast<double>(count.value())));
  }

  /// It fits an axis of any length.
  std::vector<ops::Window> windows(const Tensor& x, int64_t taps) {
    const ops::Window window{
        .size = taps, .stride = random_.among({1, 1, 2}), .pad_before = taps / 2, .pad_after = taps / 2};
    if (!random_.one_in(3)) return {window, window};
    return {ops::pad_same(window, x.dim(2), ops::OddPad::After),
            ops::pad_same(window, x.dim(3), ops::OddPad::Before)};
  }

  Tensor layer(const Tensor& x) {
    const Shape shape = x.shape();
    const int64_t taps = random_.among({1, 3, 3});
    const int axis = static_cast<int>(random_.between(1, 3));
    const bool is_small = element_count(shape).planned() < 8000;
    switch (random_.between(0, 12)) {
      case 0:
      case 1:
        return ops::relu(
            ops::conv(x, weights({channels(), shape[1], taps, taps}), std::nullopt, windows(x, taps), 1));
      case 2:
        return ops::conv(x, weights({shape[1], 1, 3, 3}), weights({shape[1]}), windows(x, 3),
                         shape[1].value());
      case 3:
        return random_.one_in(2) ? ops::max_pool(x, windows(x, 3))
                                 : ops::average_pool(x, windows(x, 3), false);
      case 4: return ops::softmax(x, {axis});
      case 5:
        return ops::subtract(x, ops::reduce_mean(x, random_.one_in(2) ? ops::Axes{axis} : ops::Axes{2, 3}));
      case 6: return is_small ? ops::concat({x, ops::tanh(x)}, axis) : x;
      case 7: return ops::transpose(x, {0, 1, 3, 2});
      case 8: return attention(x);
      case 9:
        return ops::reshape(ops::tanh(ops::reshape(x, {shape[0] * shape[1], shape[2] * shape[3]})), shape);
      case 10:
        return ops::scale(ops::scan(x, te::Reducer::Sum, axis, random_.one_in(2), random_.one_in(2)), 0.2);
      case 11:
        return ops::sort(x, axis, ops::Order::Descending, lesser(shape[axis], random_.among({3, 100})))
            .values;
      default:
        if (!is_small) return x;
        return ops::resize(
            x, {{3, shape[3] * 2}},
            {.filter = {random_.one_in(2) ? ops::Filter::Kind::Nearest : ops::Filter::Kind::Linear}});
    }
  }

  /// Among the pixels of each row; in one kernel or in three, as the judge has it.
  Tensor attention(const Tensor& x) {
    const Tensor tokens = ops::transpose(x, {0, 2, 3, 1});
    Tensor scores = ops::attention_scores(tokens, ops::tanh(tokens), 0.5);
    if (random_.one_in(2))
      scores = ops::mask_distant(scores, [](const te::Expr&) { return 0; }, {.after = 0});
    return ops::transpose(ops::attend(ops::softmax(scores, {3}), tokens), {0, 3, 1, 2});
  }

  /// A size that the data decides. Its mask is an input, so that no rounding changes it.
  Tensor ending(const Tensor& x) {
    const Tensor mask = input({100});
    return ops::tanh(
        ops::compress(x, ops::less(mask, ops::scalar_like(mask, random_.among({-2.0, 0.0, 0.7}))), 3));
  }

  Random random_;
  bool is_open_;
  Builder builder_;
  std::vector<Symbol> symbols_;
};

}  // namespace sureshot::test
