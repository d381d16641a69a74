#pragma once

#include <array>

#include "graph/control.h"
#include "graph/evaluate.h"
#include "support/limits.h"
#include "tests/common/random_graph.h"

namespace sureshot::test {

/// A small program with branches, loops and sizes that values set, over matrices of `kWidth` columns. Its
/// inputs are one such matrix and a few knobs. It becomes a graph in two ways: with a script, for any inputs;
/// or, as the reference, with all decisions taken beforehand, and no symbol.
class RandomScript {
 public:
  static constexpr int64_t kWidth = 6;
  static constexpr int64_t kKnobs = 5;
  static constexpr int64_t kMostRows = 9;

  struct Inputs {
    int64_t rows = 0;
    std::vector<int64_t> knobs;
    Bytes matrix;

    std::vector<Bytes> bytes() const { return {matrix, Bytes(knobs)}; }
  };

  explicit RandomScript(uint64_t seed) : random_(seed), is_open_(!random_.one_in(3)), steps_(draw_block(0)) {
    for (Bytes& matrix : weights_) matrix = random_.elements(DType::F32, kWidth * kWidth);
  }

  Inputs draw_inputs() {
    Inputs inputs{random_.between(0, kMostRows)};
    for (int i = 0; i < kKnobs; ++i) inputs.knobs.push_back(random_.between(0, 3));
    inputs.matrix = random_.elements(DType::F32, inputs.rows * kWidth);
    return inputs;
  }

  Graph build() const {
    Symbol rows{"rows", {0, is_open_ ? limits::kSize : kMostRows}};
    if (is_open_) rows.usual = 4;
    Builder builder;
    builder.set_symbols({rows});
    return Player(*this, builder, builder.dim_of(0), nullptr).finish();
  }

  std::vector<Bytes> expected(const Inputs& inputs) const {
    Builder builder;
    return evaluate(Player(*this, builder, inputs.rows, &inputs.knobs).finish(), inputs.bytes());
  }

 private:
  enum class Kind : uint8_t { Dense, Gated, Mix, Softmax, Grow, Crop, Swap, Branch, Loop };

  struct Step {
    Kind kind = Kind::Dense;
    int64_t knob = 0;
    int64_t variant = 0;
    std::vector<Step> first;
    std::vector<Step> second;
  };

  std::vector<Step> draw_block(int depth) {
    std::vector<Step> steps(random_.between(depth == 0 ? 2 : 0, 4));
    for (Step& step : steps) {
      const bool nests = depth < 2 && random_.one_in(depth + 2);
      step = {nests ? random_.among({Kind::Branch, Kind::Loop}) : static_cast<Kind>(random_.between(0, 6)),
              random_.between(0, kKnobs - 1), random_.between(0, 11)};
      if (nests) step.first = draw_block(depth + 1);
      if (step.kind == Kind::Branch) step.second = draw_block(depth + 1);
    }
    return steps;
  }

  /// Steps work on a pair of matrices, and may look at those that earlier steps have left.
  class Player {
   public:
    Player(const RandomScript& script, Builder& builder, const Dim& rows, const std::vector<int64_t>* decided)
        : script_(script),
          builder_(builder),
          decided_(decided),
          earlier_{builder.input("x", DType::F32, {rows, kWidth})},
          knobs_(builder.input("knobs", DType::I64, {kKnobs})) {
      for (const Bytes& matrix : script.weights_)
        weights_.push_back(builder.constant(DType::F32, {kWidth, kWidth}, matrix));
    }

    Graph finish() && {
      const Tensors results = play(script_.steps_, {earlier_[0], ops::tanh(earlier_[0])});
      builder_.output("first", results[0]);
      builder_.output("second", results[1]);
      return std::move(builder_).finish();
    }

   private:
    te::Expr knob(int64_t i) {
      return decided_ != nullptr ? decided_->at(i % kKnobs) : builder_.element(knobs_, i % kKnobs);
    }
    Dim truth(const te::Expr& holds) {
      return truth_of(builder_.compute({}, [&](const te::Indices&) { return holds; }));
    }
    Tensor product(const Tensor& x, int64_t which) {
      return ops::matmul(x, weights_[which % weights_.size()]);
    }
    static Tensor summary(const Tensor& x) { return ops::tanh(ops::scale(ops::reduce_sum(x, {0}), 0.2)); }

    Tensors play(const std::vector<Step>& steps, Tensors pair) {
      const auto known = std::ssize(earlier_);
      for (const Step& step : steps) {
        earlier_.push_back(pair[0]);
        pair = play(step, pair[0], pair[1]);
      }
      earlier_.erase(earlier_.begin() + known, earlier_.end());
      return pair;
    }

    Tensors play(const Step& step, const Tensor& x, const Tensor& y) {
      const Tensor other = earlier_[step.variant % earlier_.size()];
      switch (step.kind) {
        case Kind::Dense: return {ops::tanh(product(x, step.variant)), y};
        case Kind::Gated: return {ops::multiply(ops::tanh(product(x, 0)), ops::sigmoid(product(x, 1))), y};
        case Kind::Mix: return {ops::add(x, summary(other)), ops::subtract(y, summary(x))};
        case Kind::Softmax: return {ops::softmax(x, {static_cast<int>(step.variant % 2)}), y};
        case Kind::Grow: {
          const Tensor row = earlier_.emplace_back(summary(other));  // a part that may outlast the whole
          return {step.variant % 2 == 0 ? ops::concat({x, row}, 0) : ops::concat({row, x}, 0), y};
        }
        case Kind::Crop: {
          const Dim size = builder_.size_from(min(knob(step.knob) + 1, x.dim(0)),
                                              step.variant % 2 == 0 ? std::optional(x.dim(0)) : std::nullopt);
          return {ops::slice(x, {{0, 0, size}}), y};
        }
        case Kind::Swap: return {y, x};
        case Kind::Branch:
          return branch(
              builder_, truth(step.variant % 3 == 0 ? te::Expr(x.dim(0)) > 4 : knob(step.knob) > 1),
              [&] { return play(step.first, {x, y}); }, [&] { return play(step.second, {x, y}); });
        default: return play_loop(step, {x, y});
      }
    }

    Tensors play_loop(const Step& step, const Tensors& pair) {
      const bool has_condition = step.variant % 2 == 0;
      const Dim count = step.variant % 3 == 0 ? Dim(3) : builder_.size_from(knob(step.knob), 3);
      const auto holds = [&](const Dim& trip) {
        return has_condition ? truth(te::Expr(trip) < knob(step.knob + 1)) : Dim(1);
      };
      const auto body = [&](const Dim& trip, const Tensors& carried) {
        const Tensors next = play(step.first, carried);
        const Tensor row = summary(next[0]);
        const Tensor numbered = builder_.compute(
            {kWidth}, [&](const te::Indices& at) { return row({0, at[0]}) + te::cast(DType::F32, trip); });
        return Trip{next, {numbered}, holds(trip + 1)};
      };
      const Loop loop{count, has_condition ? std::optional(holds(0)) : std::nullopt, pair};
      const Tensors results = decided_ != nullptr ? unroll(loop, body) : repeat(builder_, loop, body);
      if (step.variant % 4 == 1) return {results[0], results[2]};
      return {results[0], step.variant % 4 == 2 ? ops::concat({results[1], results[2]}, 0) : results[1]};
    }

    Tensors unroll(const Loop& loop, const std::function<Trip(const Dim&, const Tensors&)>& body) {
      Trip last{loop.carried, {}, loop.starts.value_or(1)};
      Tensors rows{builder_.constant(DType::F32, {0, kWidth}, {})};
      for (int64_t trip = 0; trip < loop.count.value() && last.goes_on == 1; ++trip) {
        last = body(trip, last.carried);
        rows.push_back(ops::unsqueeze(last.rows[0], {0}));
      }
      return {last.carried[0], last.carried[1], ops::concat(rows, 0)};
    }

    const RandomScript& script_;
    Builder& builder_;
    const std::vector<int64_t>* decided_;
    Tensors earlier_;
    Tensor knobs_;
    Tensors weights_;
  };

  Random random_;
  bool is_open_;
  std::vector<Step> steps_;
  std::array<Bytes, 3> weights_;
};

}  // namespace sureshot::test
