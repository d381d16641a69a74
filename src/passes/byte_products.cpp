#include "passes/byte_products.h"

#include <algorithm>

#include "passes/byte_weights.h"
#include "passes/new_values.h"
#include "passes/quantized.h"
#include "passes/signs.h"
#include "te/bounds.h"
#include "te/linear.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;

/// The least step of the activations, so that a row of zeros has one whose reciprocal is finite.
constexpr double kLeastStep = 1e-30;

Expr real(double value) { return te::constant(DType::F32, value); }

/// The elements of the data that share a range, as a reduction over them.
struct Scope {
  Shape extents;
  std::vector<int> axes;
  std::vector<int> reduced;
  Expr element;
};

/// Each row of the product for itself.
Scope scope_of_rows(const WeightedSum& layer) {
  const Expr element = layer.padded(layer.data);
  return {layer.program.extents, layer.axes_of(element), layer.sum().reduced, element};
}

/// Whether several results may read the same positions along one index of the data, or positions in its
/// padding.
bool is_shared(const WeightedSum& layer, const Expr& index) {
  const auto meets_padding = [&](int axis) { return te::depends_on(layer.inside, axis); };
  if (std::ranges::any_of(te::variables_in(index), meets_padding)) return true;
  const te::Linear sum = te::linearize(index);
  int64_t window = 0;
  for (const int tap : layer.sum().reduced)
    window += std::abs(sum.coefficient_of(te::var(tap))) * (layer.program.extents[tap].value() - 1);
  return std::ranges::any_of(layer.axes_of(index), [&](int axis) {
    const int64_t stride = std::abs(sum.coefficient_of(te::var(axis)));
    return te::depends_on(layer.weights, axis) ? layer.runs_along_sum(index) : stride > 0 && stride <= window;
  });
}

/// Each image, if windows slide over the data. They overlap, so their elements are visited once, by position.
std::optional<Scope> scope_of_images(const Graph& graph, const WeightedSum& layer) {
  if (layer.data.op() != Op::Load) return std::nullopt;
  Scope scope{layer.program.extents};
  te::Indices at;
  for (const Expr& index : layer.data.args()) {
    if (!is_shared(layer, index)) {
      at.push_back(index);
      continue;
    }
    const Dim extent = graph[layer.data.id()].shape[at.size()];
    const std::optional<Interval> reach = te::bounds_of(index, te::ranges_of(layer.program.extents));
    if (layer.axes_of(index).size() > 1 || !reach || reach->max < 0 || reach->min >= extent.most())
      return std::nullopt;
    const int64_t first = extent.is_constant() ? std::max<int64_t>(reach->min, 0) : 0;
    at.push_back(te::var(scope.reduced.emplace_back(scope.extents.size())) + first);
    scope.extents.push_back(extent.is_constant() ? std::min(reach->max + 1, extent.value()) - first : extent);
  }
  if (scope.reduced.empty()) return std::nullopt;

  scope.element = layer.data.with_args(at);
  scope.axes = layer.axes_of(scope.element);
  std::ranges::copy_if(layer.sum().reduced, std::back_inserter(scope.reduced),
                       [&](int axis) { return te::depends_on(scope.element, axis); });
  return scope;
}

}  // namespace

ByteProducts::ByteProducts(Graph& graph) : graph_(graph), is_never_negative_(find_never_negative(graph)) {}

std::optional<ByteProducts::Factor> ByteProducts::quantize_weights(const WeightedSum& layer, DType type) {
  // Those of a file that has only its weights quantised are bytes already.
  const std::optional<Dequantized> given = match_dequantized(layer.weights);
  if (given && !given->scale && !is_float(given->zero.type()))
    return Factor{given->centred(DType::I32), real(1)};

  const Expr load = te::without_cast(layer.weights);
  if (load.op() != Op::Load || !is_float(load.type())) return std::nullopt;
  const auto is_channel = [&](const Expr& index) { return !layer.runs_along_sum(index) && index.varies(); };
  const auto channel = std::find_if(load.args().rbegin(), load.args().rend(), is_channel);
  if (channel == load.args().rend()) return std::nullopt;

  const int axis = static_cast<int>(load.args().rend() - channel) - 1;
  const auto [entry, is_new] = weights_.try_emplace({load.id(), axis, type});
  if (is_new) {
    ByteWeights bytes = to_bytes(graph_[load.id()], axis, type);
    entry->second = {graph_.add(std::move(bytes.codes)), graph_.add(std::move(bytes.scales))};
  }
  const auto [codes, scales] = entry->second;
  const Dequantized steps{
      te::cast(DType::I32, te::load(codes, type, {load.args().begin(), load.args().end()})),
      te::constant(DType::I32, type == DType::U8 ? kSignOffset : 0)};
  return Factor{steps.centred(DType::I32), te::load(scales, DType::F32, {*channel})};
}

ByteProducts::Factor ByteProducts::quantize_data(const WeightedSum& layer) {
  const Scope scope = scope_of_images(graph_, layer).value_or(scope_of_rows(layer));
  const auto extreme = [&](te::Reducer reducer) {
    return te::Stage{scope.axes, scope.reduced, reducer, scope.element};
  };
  const auto total = [&](int stage) { return te::read(stage, DType::F32, te::as_indices(scope.axes)); };
  const auto step_for = [](const Expr& range) { return max(range / real(UINT8_MAX), real(kLeastStep)); };
  const auto add = [&](std::vector<te::Stage> stages, const Expr& result) {
    stages.push_back({.axes = scope.axes, .body = result});
    return add_stages(graph_, scope.extents, std::move(stages), layer.sources());
  };
  const auto steps_of = [&](const Expr& step) { return round(layer.data * (real(1) / step)); };

  if (is_never_negative(layer.data, is_never_negative_)) {
    const Expr step = add({extreme(te::Reducer::Max)}, step_for(total(0)));
    return {te::cast(DType::I32, te::cast(DType::U8, steps_of(step))), step};
  }

  // A kernel has one result, so the zero point takes the place of the step's last 8 bits.
  const Expr least = min(total(1), real(0));
  const Expr exact_step = step_for(max(total(0), real(0)) - least);
  const Expr high_bits =
      te::reinterpret(DType::U32, exact_step) & te::constant(DType::U32, ~uint32_t{UINT8_MAX});
  const Expr low_bits = te::cast(DType::U32, te::cast(DType::U8, round(-least / exact_step)));
  const Expr step = add({extreme(te::Reducer::Max), extreme(te::Reducer::Min)},
                        te::reinterpret(DType::F32, high_bits | low_bits));
  const Expr zero = te::reinterpret(DType::I32, step) & te::constant(DType::I32, UINT8_MAX);
  return {te::cast(DType::I32, te::cast(DType::U8, steps_of(step) + te::cast(DType::F32, zero))) - zero,
          step};
}

std::optional<Value> ByteProducts::rewrite_weights(const WeightedSum& layer, DType type) {
  const std::optional<Factor> weights =
      layer.data.type() == DType::F32 ? quantize_weights(layer, type) : std::nullopt;
  if (!weights) return std::nullopt;
  return layer.with_term(
      layer.padded(layer.data * match_dequantized(weights->steps).value().centred(DType::F32)),
      [&](const Expr& total) { return total * weights->scale; });
}

std::optional<Value> ByteProducts::rewrite(const WeightedSum& layer) {
  constexpr int64_t kDeepest = INT32_MAX / (UINT8_MAX * UINT8_MAX);  // so that no sum overflows
  const int64_t depth = element_count(layer.program.extents_of(layer.sum().reduced)).value();
  const std::optional<Factor> weights = layer.data.type() == DType::F32 && depth <= kDeepest
                                            ? quantize_weights(layer, DType::I8)
                                            : std::nullopt;
  if (!weights) return std::nullopt;
  const Factor data = quantize_data(layer);
  return layer.with_term(layer.padded(data.steps * weights->steps), [&](const Expr& total) {
    return te::cast(DType::F32, total) * (data.scale * weights->scale);
  });
}

}  // namespace sureshot
