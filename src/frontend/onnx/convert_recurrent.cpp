// RNN, GRU and LSTM. The inputs of all steps meet their weights in one product.

#include <algorithm>
#include <array>
#include <cctype>

#include "frontend/onnx/activations.h"
#include "frontend/onnx/converters.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using ops::add;
using ops::multiply;
using ops::States;
using Names = std::vector<std::string_view>;

std::vector<Activation> read_activations(Call& node, const Names& usual, int64_t directions) {
  Names names = node.find<Names>("activations").value_or(Names());
  for (int64_t i = 0, missing = names.empty() ? directions : 0; i < missing; ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  if (names.size() < usual.size() * directions)
    refuse("it needs {} activations, not {}", usual.size() * directions, names.size());
  Parameters alphas{node.find<std::vector<float>>("activation_alpha").value_or(std::vector<float>())};
  Parameters betas{node.find<std::vector<float>>("activation_beta").value_or(std::vector<float>())};
  std::vector<Activation> activations;
  for (const std::string_view name : names)
    activations.push_back(activation_named(std::string(name), alphas, betas));
  return activations;
}

/// Matrices of weights, one for each direction.
struct Projection {
  Tensor weights;
  std::optional<Tensor> scale;  // if they are centred integers; the other factor is then quantised too

  Tensor operator()(const Tensor& x) const {
    if (!scale) return ops::matmul(x, weights);
    const ops::Quantized fitted = ops::quantize_to_fit(x);
    return ops::scaled_matmul(ops::centre(fitted.values, fitted.zero), weights,
                              multiply(fitted.scale, *scale));
  }
};

/// `all` has a matrix for each direction. Their scales are input `scales`, and their zero points the next:
/// one for each matrix, or for each of its columns.
Projection quantized_projection(Call& node, const Tensor& all, int64_t direction, size_t scales) {
  const auto parameter = [&](size_t i) {
    const Tensor given = node.input(i);
    ops::require_shape(given, given.rank() == 2 ? Shape{all.dim(0), all.dim(2)} : Shape{all.dim(0)});
    return ops::take(given, 0, direction);
  };
  return {ops::centre(ops::take(all, 0, direction), parameter(scales + 1)), parameter(scales)};
}

/// Directions that take their steps together. States are [directions, B, H], and the gates lie side by side
/// along the last axis.
struct Directions {
  ops::Slice which;
  Projection project;  // [H, gates * H] or several such, for the state
  Tensor bias;         // for that product
  std::span<const Activation> activations;
  std::optional<float> limit;

  Tensor activate(size_t i, const Tensor& x) const {
    if (!limit) return activations[i](x);
    return activations[i](
        ops::minimum(ops::maximum(x, ops::scalar_like(x, -*limit)), ops::scalar_like(x, *limit)));
  }
  Tensor recur(const Tensor& state) const { return add(project(state), bias); }
};

struct Kind {
  int64_t gates;
  size_t states;
  Names activations;
  ops::Cell (*cell)(Call& node, const Directions& directions);
  bool is_quantized = false;  // its weights are then stored transposed
};

enum class Way : uint8_t { Forward, Reverse, Both };

/// A node's operands, with time as the first axis.
class Layer {
 public:
  Layer(Call& node, const Kind& kind)
      : node_(node),
        kind_(kind),
        way_(node.choice<Way>(
            "direction",
            {{"forward", Way::Forward}, {"reverse", Way::Reverse}, {"bidirectional", Way::Both}})),
        count_(way_ == Way::Both ? 2 : 1),
        time_first_(node.flag("layout") ? ops::Axes{1, 0, 2} : ops::Axes{0, 1, 2}),
        as_factors_(kind.is_quantized ? ops::Axes{0, 1, 2} : ops::Axes{0, 2, 1}),
        x_(ops::transpose(node.input(0), time_first_)),
        activations_(read_activations(node, kind.activations, count_)) {
    ops::require_float(x_);
    ops::require_rank(node.input(2), 3);
    width_ =
        frontend::as_shape({node.integer("hidden_size", node.input(2).dim(as_factors_[1]).value())}).front();
    node.ignore({"output_sequence"});  // before opset 7 it said which outputs are there
  }

  Results convert() const {
    // Each direction of a quantised layer has a scale of its own for its state.
    const bool are_alike = !kind_.is_quantized && !node_.find<Names>("activations");
    const int64_t together = are_alike ? count_ : 1;
    std::vector<std::vector<Tensor>> parts(1 + kind_.states);
    for (int64_t first = 0; first < count_; first += together) {
      const auto [outputs, last] = run({0, first, together});
      for (int64_t i = 0; i < together; ++i)
        parts[0].push_back(in_order(ops::slice(outputs, {{1, i, 1}}), first + i));
      for (size_t j = 0; j < kind_.states; ++j) parts[1 + j].push_back(last[j]);
    }
    std::vector results{ops::transpose(ops::concat(parts[0], 1),
                                       node_.flag("layout") ? ops::Axes{2, 0, 1, 3} : ops::Axes{0, 1, 2, 3})};
    for (size_t j = 0; j < kind_.states; ++j)
      results.push_back(ops::transpose(ops::concat(parts[1 + j], 0), time_first_));
    return results;
  }

 private:
  ops::Recurrence run(const ops::Slice& which) const {
    const Dim columns = width_ * kind_.gates;
    const Tensor for_input = operand(1, {count_, x_.dim(2), columns}, as_factors_);
    const Tensor for_state = operand(2, {count_, width_, columns}, as_factors_);
    const std::vector<Tensor> biases = ops::split_evenly(operand(3, {count_, columns * 2}, {0, 1}), 1, 2);
    const int64_t first = which.start.value();
    const Directions directions{
        which, which.count == 1 ? projection(for_state, first, 10) : Projection{for_state},
        ops::unsqueeze(ops::slice(biases[1], {which}), {1}),
        std::span(activations_).subspan(first * kind_.activations.size()), node_.find<float>("clip")};
    States initial;
    for (size_t j = 0; j < kind_.states; ++j)
      initial.push_back(ops::slice(operand(5 + j, {count_, x_.dim(1), width_}, time_first_), {which}));

    std::vector<Tensor> inputs;
    for (int64_t i = first; i < first + which.count.value(); ++i)
      inputs.push_back(add(projection(for_input, i, 8)(in_order(x_, i)), ops::take(biases[0], 0, i)));
    return ops::recur(kind_.cell(node_, directions), ops::stack(inputs, 0), initial, steps_taken(which));
  }

  /// The optional ones are zeros.
  Tensor operand(size_t i, const Shape& shape, const ops::Axes& order) const {
    if (i > 2 && !node_.optional_input(i))
      return ops::full(node_.builder(), shape, te::Scalar::of_real(x_.type(), 0));
    const Tensor given = ops::transpose(node_.input(i), order);
    ops::require_shape(given, shape);
    return given.shape() == shape ? given : node_.builder().compute(shape, given);
  }

  Projection projection(const Tensor& all, int64_t direction, size_t scales) const {
    return kind_.is_quantized ? quantized_projection(node_, all, direction, scales)
                              : Projection{ops::take(all, 0, direction)};
  }

  /// From the order of time to that of a direction's steps, or back.
  Tensor in_order(const Tensor& x, int64_t direction) const {
    return way_ == Way::Reverse || direction == 1 ? ops::reverse(x, {0}) : x;
  }

  std::optional<Tensor> steps_taken(const ops::Slice& which) const {
    const std::optional<Tensor> lengths = node_.optional_input(4);
    if (!lengths) return std::nullopt;
    ops::require_indices(*lengths);
    ops::require_shape(*lengths, {x_.dim(1)});
    const Dim steps = x_.dim(0);
    return node_.builder().compute({which.count, steps, x_.dim(1), 1}, [&](const te::Indices& at) {
      const te::Expr is_reversed = te::boolean(way_ == Way::Reverse) || equal(at[0] + which.start, 1);
      return select(is_reversed, steps - 1 - at[1], at[1]) <
             te::checked(te::cast(DType::I64, (*lengths)({at[2]})), steps + 1);
    });
  }

  Call& node_;
  const Kind& kind_;
  Way way_;
  int64_t count_;  // of directions
  ops::Axes time_first_;
  ops::Axes as_factors_;
  Tensor x_;
  std::vector<Activation> activations_;
  Dim width_;
};

ops::Cell rnn_cell(Call&, const Directions& directions) {
  return [&](const Tensor& input, const States& before) {
    return States{directions.activate(0, add(input, directions.recur(before[0])))};
  };
}

/// The gates are update, reset and candidate.
ops::Cell gru_cell(Call& node, const Directions& directions) {
  return [&, resets_after = node.flag("linear_before_reset")](const Tensor& input, const States& before) {
    const Tensor& h = before[0];
    const Tensor& weights = directions.project.weights;
    const Dim width = h.dim(2);
    const auto sum = [&](const Tensor& state, const Dim& first, const Dim& count) {
      const Tensor product = ops::matmul(state, ops::slice(weights, {{weights.rank() - 1, first, count}}));
      return add(ops::slice(input, {{2, first, count}}),
                 add(product, ops::slice(directions.bias, {{2, first, count}})));
    };
    const auto blend = [&](const Tensor& update, const Tensor& candidate) {
      return States{
          add(multiply(affine(update, -1, 1), directions.activate(1, candidate)), multiply(update, h))};
    };
    if (!resets_after) {
      const std::vector<Tensor> gates = ops::split_evenly(directions.activate(0, sum(h, 0, width * 2)), 2, 2);
      return blend(gates[0], sum(multiply(gates[1], h), width * 2, width));
    }
    const std::vector<Tensor> x = ops::split_evenly(input, 2, 3);
    const std::vector<Tensor> r = ops::split_evenly(directions.recur(h), 2, 3);
    const auto gate = [&](size_t i) { return directions.activate(0, add(x[i], r[i])); };
    return blend(gate(0), add(x[2], multiply(gate(1), r[2])));
  };
}

/// The gates are input, output, forget and candidate. The first three may peep at the cell.
ops::Cell lstm_cell(Call& node, const Directions& directions) {
  std::vector<Tensor> peepholes;
  if (const std::optional<Tensor> all = node.optional_input(7)) {
    const Tensor& weights = directions.project.weights;
    ops::require_shape(*all, {node.input(1).dim(0), weights.dim(weights.rank() - 2) * 3});
    peepholes = ops::split_evenly(ops::unsqueeze(ops::slice(*all, {directions.which}), {1}), 2, 3);
  }
  return [&, peepholes, is_coupled = node.flag("input_forget")](const Tensor& input, const States& before) {
    const std::vector<Tensor> sums = ops::split_evenly(add(input, directions.recur(before[0])), 2, 4);
    const auto gate = [&](size_t i, const Tensor& cell) {
      return directions.activate(0, peepholes.empty() ? sums[i] : add(sums[i], multiply(cell, peepholes[i])));
    };
    const Tensor admit = gate(0, before[1]);
    const Tensor keep = is_coupled ? affine(admit, -1, 1) : gate(2, before[1]);
    const Tensor cell = add(multiply(keep, before[1]), multiply(admit, directions.activate(1, sums[3])));
    return States{multiply(gate(1, cell), directions.activations[2](cell)), cell};
  };
}

Results recurrent(Call& node, const Kind& kind) { return Layer(node, kind).convert(); }

Results rnn(Call& node) { return recurrent(node, {1, 1, {"Tanh"}, rnn_cell}); }
Results gru(Call& node) { return recurrent(node, {3, 1, {"Sigmoid", "Tanh"}, gru_cell}); }
Results lstm(Call& node) { return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_cell}); }
Results quantized_lstm(Call& node) {
  return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_cell, true});
}

constexpr auto kConverters = std::to_array<Converter>({
    {"DynamicQuantizeLSTM", quantized_lstm, kMicrosoft},
    {"GRU", gru},
    {"LSTM", lstm},
    {"RNN", rnn},
});

}  // namespace

std::span<const Converter> recurrent_converters() { return kConverters; }

}  // namespace sureshot::onnx
