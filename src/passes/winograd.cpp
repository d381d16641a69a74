#include "passes/winograd.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "graph/constant.h"
#include "graph/operands.h"
#include "passes/convolution.h"
#include "passes/toom_cook.h"
#include "support/arithmetic.h"
#include "te/simplify.h"
#include "te/transform.h"

namespace sureshot {
namespace {

using te::Expr;
using te::var;

/// Applies a matrix along the outer axis of `from`, whose lines have `length` numbers.
void apply(const ToomCook::Matrix& matrix, const float* from, int64_t length, float* to, int64_t pitch) {
  for (size_t row = 0; row < matrix.size(); ++row) {
    float* const line = to + row * pitch;
    std::fill_n(line, length, 0.0F);
    for (size_t i = 0; i < matrix[row].size(); ++i) {
      const auto factor = static_cast<float>(matrix[row][i]);
      if (factor == 0) continue;
      for (int64_t k = 0; k < length; ++k) line[k] += factor * from[i * length + k];
    }
  }
}

/// They become [points, points, phases and channels, filters], as they are packed. They are float32,
/// and are made from the weights as they were given: the result's transform magnifies any rounding.
Value transformed_weights(const Value& weights, const Convolution& conv, const ToomCook::Matrix& matrix) {
  const int64_t filters = conv.program.extents[conv.filter].value();
  const int64_t channels = conv.program.extents[conv.channel].value();
  const int64_t side = conv.taps;
  const int64_t stride = conv.stride;
  const std::array<int64_t, 4> strides = conv.weight_strides;
  const int64_t depth = stride * stride * channels;
  const int64_t points = std::ssize(matrix);
  const int64_t taps = std::ssize(matrix.front());
  const auto recipe = [=](std::span<std::byte> bytes) {
    const Bytes source = plain_bytes(with_float_type(weights, DType::F32));
    float* const all = reinterpret_cast<float*>(bytes.data());
    std::vector<float> given(taps * taps * filters);
    std::vector<float> half(points * taps * filters);
    for (int64_t line = 0; line < depth; ++line) {
      const int64_t phase = line / channels;
      std::ranges::fill(given, 0);
      for (int64_t tap = 0; tap < taps * taps; ++tap) {
        const int64_t y = tap / taps * stride + phase / stride;
        const int64_t x = tap % taps * stride + phase % stride;
        for (int64_t filter = 0; filter < filters && std::max(y, x) < side; ++filter) {
          const int64_t offset =
              filter * strides[0] + line % channels * strides[1] + y * strides[2] + x * strides[3];
          std::memcpy(&given[tap * filters + filter], source.data() + offset * sizeof(float), sizeof(float));
        }
      }
      apply(matrix, given.data(), taps * filters, half.data(), taps * filters);
      for (int64_t row = 0; row < points; ++row)
        apply(matrix, &half[row * taps * filters], filters, all + (row * points * depth + line) * filters,
              depth * filters);
    }
  };
  return {DType::F32, {points, points, depth, filters}, {}, Constant{.recipe = recipe}};
}

/// Winograd's rounding can turn an exact 0 into 1e-7 or -1e-7. That matters to blurs and to filters that
/// count pixels, since a model may take the root of their result or compare it with zero. Their weights all
/// have one sign, so filters with such weights are computed directly.
bool has_one_sign(Value weights) {
  std::get<Constant>(weights.definition).scale.reset();
  const Bytes bytes = plain_bytes(with_float_type(weights, DType::F32));
  std::array<bool, 2> seen{};
  for (size_t i = 0; i < bytes.size() && !(seen[0] && seen[1]); i += sizeof(float)) {
    float weight = 0;
    std::memcpy(&weight, bytes.data() + i, sizeof weight);
    if (weight != 0) seen[weight > 0 ? 1 : 0] = true;
  }
  return seen[0] != seen[1];
}

/// A row-major value. Its variables are its axes, and then those that it sums over.
Value stage_of(const Shape& shape, const Shape& reduced, const Expr& body,
               const std::vector<std::string>& sources) {
  te::Stage stage{std::vector<int>(shape.size()), std::vector<int>(reduced.size()),
                  reduced.empty() ? te::Reducer::None : te::Reducer::Sum, body};
  std::iota(stage.axes.begin(), stage.axes.end(), 0);
  std::iota(stage.reduced.begin(), stage.reduced.end(), shape.size());
  Shape extents = shape;
  extents.insert(extents.end(), reduced.begin(), reduced.end());
  return {DType::F32, shape, stage.axes, node_over_operands(te::simplify({extents, {stage}}), sources)};
}

}  // namespace

std::vector<int64_t> Winograd::tiles(ValueId id) const {
  const std::optional<Convolution> conv = match_convolution(graph_, id);
  if (!conv || whole_.has_exact_sum(id) || has_one_sign(graph_[conv->weights])) return {};
  constexpr int64_t kFewestFilters = 5;  // with fewer, vectors do better along the pixels
  if (conv->program.extents[conv->filter].most() < kFewestFilters) return {};
  const Shape pixels = conv->program.extents_of(conv->pixel);
  std::vector<int64_t> sides;
  for (const int64_t points : ToomCook::kPointCounts) {
    const int64_t tile = points + 1 - ceil_div(conv->taps, conv->stride);
    if (tile < 2) continue;
    const Dim products =
        ceil_div(pixels[0], tile) * ceil_div(pixels[1], tile) * points * points * conv->stride * conv->stride;
    if (3 * products.typical() <= 2 * (element_count(pixels) * conv->taps * conv->taps).typical())
      sides.push_back(tile);
  }
  return sides;
}

Value Winograd::rewrite(ValueId id, int64_t tile) {
  Convolution conv = match_convolution(graph_, id).value();
  const Value old = graph_[id];
  const std::vector<std::string>& sources = old.node()->sources;
  const Shape extents = conv.program.extents;
  const int64_t stride = conv.stride;
  const ToomCook matrices(tile, ceil_div(conv.taps, stride));
  const int64_t points = std::ssize(matrices.data);
  const Expr zero = te::constant(DType::F32, 0);

  // The two values between the transforms have the axes: image, two of tiles, two of points, and channels.
  const Dim depth = extents[conv.channel] * stride * stride;
  Shape shape{extents[conv.image],
              ceil_div(extents[conv.pixel[0]], tile),
              ceil_div(extents[conv.pixel[1]], tile),
              points,
              points,
              depth};
  const auto add_tiled = [&](const Shape& reduced, const Expr& term) {
    Value value = stage_of(shape, reduced, term, sources);
    value.row_axes = 3;
    value.node()->tile = {1, 1, 1, points, points, 1};
    return graph_.add(std::move(value));
  };

  const Expr y = var(1) * tile + var(6);
  const Expr x = var(2) * tile + var(7);
  Convolution::Element element = conv.element_at(var(0), var(5), y, x);
  if (stride > 1) {
    const te::Indices phase = te::unflatten(var(3), Shape{stride, stride, extents[conv.channel]});
    const auto [exists, value] =
        conv.element_at(var(0), phase[2], var(1) * stride + phase[0], var(2) * stride + phase[1]);
    const Shape phases{shape[0], (shape[1] - 1) * tile + points, (shape[2] - 1) * tile + points, depth};
    element = {te::boolean(true),
               te::load(graph_.add(stage_of(phases, {}, guard(exists, value, zero), sources)), DType::F32,
                        {var(0), y, x, var(5)})};
  }
  const Expr term = te::entry_of(matrices.data, var(3), var(6)) *
                    (te::entry_of(matrices.data, var(4), var(7)) * element.value);
  const ValueId data = add_tiled({points, points}, guard(element.exists, term, zero));

  const auto [weights, is_new] = transformed_.try_emplace({conv.weights, conv.weight_strides, stride, tile});
  if (is_new) weights->second = graph_.add(transformed_weights(graph_[conv.weights], conv, matrices.weights));
  shape.back() = extents[conv.filter];
  const ValueId products =
      add_tiled({depth}, te::load(data, DType::F32, te::as_indices(std::array{0, 1, 2, 3, 4, 6})) *
                             te::load(weights->second, DType::F32, te::as_indices(std::array{3, 4, 6, 5})));

  // The taps' axes now run over the points, and the channels' is left without a use.
  const auto [row, column] = conv.tap;
  conv.program.extents[row] = conv.program.extents[column] = points;
  conv.program.extents[conv.channel] = 1;
  const Expr product =
      te::load(products, DType::F32,
               {var(conv.image), floor_div(var(conv.pixel[0]), tile), floor_div(var(conv.pixel[1]), tile),
                var(row), var(column), var(conv.filter)});
  conv.program.stages.front().body =
      te::entry_of(matrices.result, mod(var(conv.pixel[0]), tile), var(row)) *
      (te::entry_of(matrices.result, mod(var(conv.pixel[1]), tile), var(column)) * product);
  Node node = node_over_operands(te::simplify(std::move(conv.program)), sources);
  node.tile.assign(4, 1);
  for (const int axis : conv.pixel) node.tile[axis] = tile;
  return {old.type, old.shape, old.order, std::move(node)};
}

}  // namespace sureshot
