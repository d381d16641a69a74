// RNN, GRU and LSTM, unrolled. The inputs of all steps meet their weights in one product.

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

/// One direction's matrix of weights.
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

/// One direction's share of a node. The gates lie side by side along the last axis.
struct Direction {
  int64_t number;
  Projection project;  // [H, gates * H], for the state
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

struct Layer {
  int64_t gates;
  size_t states;
  Names activations;
  ops::Cell (*cell)(Call& node, const Direction& direction);
  bool is_quantized = false;  // its weights are then stored transposed
};

Results recurrent(Call& node, const Layer& layer) {
  enum Way : uint8_t { kForward, kReverse, kBoth };
  const auto way =
      node.choice<Way>("direction", {{"forward", kForward}, {"reverse", kReverse}, {"bidirectional", kBoth}});
  const int64_t count = way == kBoth ? 2 : 1;
  const ops::Axes time_first = node.flag("layout") ? ops::Axes{1, 0, 2} : ops::Axes{0, 1, 2};
  node.ignore({"output_sequence"});  // before opset 7 it said which outputs are there

  const Tensor x = ops::transpose(node.input(0), time_first);
  ops::require_float(x);
  ops::require_rank(node.input(2), 3);
  const ops::Axes as_factors = layer.is_quantized ? ops::Axes{0, 1, 2} : ops::Axes{0, 2, 1};
  const Dim width =
      frontend::as_shape({node.integer("hidden_size", node.input(2).dim(as_factors[1]).value())}).front();
  const auto operand = [&](size_t i, const Shape& shape, const ops::Axes& order) {
    if (i > 2 && !node.optional_input(i))
      return ops::full(node.builder(), shape, te::Scalar::of_real(x.type(), 0));
    const Tensor given = ops::transpose(node.input(i), order);
    ops::require_shape(given, shape);
    return given;
  };
  const Tensor for_input = operand(1, {count, x.dim(2), width * layer.gates}, as_factors);
  const Tensor for_state = operand(2, {count, width, width * layer.gates}, as_factors);
  const Tensor biases = operand(3, {count, width * layer.gates * 2}, {0, 1});
  const std::vector<Activation> activations = read_activations(node, layer.activations, count);

  std::vector<std::vector<Tensor>> parts(1 + layer.states);
  for (int64_t i = 0; i < count; ++i) {
    const std::vector<Tensor> bias = ops::split_evenly(ops::take(biases, 0, i), 0, 2);
    const auto projection = [&](const Tensor& all, size_t scales) {
      return layer.is_quantized ? quantized_projection(node, all, i, scales)
                                : Projection{ops::take(all, 0, i)};
    };
    const Direction direction{i, projection(for_state, 10), bias[1],
                              std::span(activations).subspan(i * layer.activations.size()),
                              node.find<float>("clip")};
    States initial;
    for (size_t j = 0; j < layer.states; ++j)
      initial.push_back(ops::slice(operand(5 + j, {count, x.dim(1), width}, time_first), {{0, i, 1}}));

    const Tensor projected = add(projection(for_input, 8)(x), bias[0]);
    const auto [outputs, last] = ops::unroll(layer.cell(node, direction), projected, initial,
                                             node.optional_input(4), way == kReverse || i == 1);
    parts[0].push_back(outputs);
    for (size_t j = 0; j < layer.states; ++j) parts[1 + j].push_back(last[j]);
  }
  std::vector results{ops::transpose(ops::stack(parts[0], 1),
                                     node.flag("layout") ? ops::Axes{2, 0, 1, 3} : ops::Axes{0, 1, 2, 3})};
  for (size_t j = 0; j < layer.states; ++j)
    results.push_back(ops::transpose(ops::concat(parts[1 + j], 0), time_first));
  return results;
}

ops::Cell rnn_cell(Call&, const Direction& direction) {
  return [&](const Tensor& input, const States& before) {
    return States{direction.activate(0, add(input, direction.recur(before[0])))};
  };
}

/// The gates are update, reset and candidate.
ops::Cell gru_cell(Call& node, const Direction& direction) {
  return [&, resets_after = node.flag("linear_before_reset")](const Tensor& input, const States& before) {
    const Tensor& h = before[0];
    const Dim width = h.dim(2);
    const auto part = [&](const Tensor& state, const Dim& first, const Dim& count) {
      return add(ops::matmul(state, ops::slice(direction.project.weights, {{1, first, count}})),
                 ops::slice(direction.bias, {{0, first, count}}));
    };
    const std::vector<Tensor> x = ops::split_evenly(input, 2, 3);
    const std::vector<Tensor> r = resets_after ? ops::split_evenly(direction.recur(h), 2, 3)
                                               : ops::split_evenly(part(h, 0, width * 2), 2, 2);
    const Tensor update = direction.activate(0, add(x[0], r[0]));
    const Tensor reset = direction.activate(0, add(x[1], r[1]));
    const Tensor candidate = direction.activate(
        1, add(x[2], resets_after ? multiply(reset, r[2]) : part(multiply(reset, h), width * 2, width)));
    return States{add(multiply(affine(update, -1, 1), candidate), multiply(update, h))};
  };
}

/// The gates are input, output, forget and candidate. The first three may peep at the cell.
ops::Cell lstm_cell(Call& node, const Direction& direction) {
  const std::optional<Tensor> peepholes = node.optional_input(7);
  if (peepholes) ops::require_shape(*peepholes, {node.input(1).dim(0), direction.project.weights.dim(0) * 3});
  return [&, peepholes, is_coupled = node.flag("input_forget")](const Tensor& input, const States& before) {
    const std::vector<Tensor> sums = ops::split_evenly(add(input, direction.recur(before[0])), 2, 4);
    const auto gate = [&](size_t i, const Tensor& cell) {
      if (!peepholes) return direction.activate(0, sums[i]);
      return direction.activate(
          0, add(sums[i],
                 multiply(cell, ops::split_evenly(ops::take(*peepholes, 0, direction.number), 0, 3)[i])));
    };
    const Tensor admit = gate(0, before[1]);
    const Tensor keep = is_coupled ? affine(admit, -1, 1) : gate(2, before[1]);
    const Tensor cell = add(multiply(keep, before[1]), multiply(admit, direction.activate(1, sums[3])));
    return States{multiply(gate(1, cell), direction.activations[2](cell)), cell};
  };
}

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
