#include "passes/block_sums.h"

#include <algorithm>
#include <numeric>

#include "graph/operands.h"
#include "passes/block_codes.h"
#include "passes/new_values.h"
#include "passes/quantized.h"
#include "te/forms.h"
#include "te/simplify.h"
#include "te/visit.h"

namespace sureshot {
namespace {

using te::Expr;
using te::Op;
using te::var;

/// An int32 holds the sum of a block's products of bytes, and a float32 sums as many without drifting.
constexpr int64_t kLongestBlock = 512;
constexpr int64_t kShortestBlock = 4;  ///< what one dot instruction takes
constexpr int64_t kUsualBlock = 32;    ///< for activations, where the weights have no blocks

/// The constant by which an expression divides a variable, or an index that holds it.
std::optional<int64_t> divisor_in(const Expr& expr, Op op, int variable) {
  for (const Expr& division : te::find_all(expr, op)) {
    if (te::depends_on(division, variable)) return division.arg(1).as_integer();
  }
  return std::nullopt;
}

std::vector<int> joined(std::vector<int> axes, const std::vector<int>& more) {
  axes.insert(axes.end(), more.begin(), more.end());
  return axes;
}

}  // namespace

bool BlockSums::model_allows_bytes(const WeightedSum& layer) const {
  return std::ranges::any_of(te::find_all(layer.weights, Op::Load),
                             [&](const Expr& load) { return graph_[load.id()].constant()->may_meet_bytes; });
}

Expr BlockSums::add_once(const Shape& extents, const std::vector<te::Stage>& stages,
                         const WeightedSum& layer) {
  const Expr element = add_stages(graph_, extents, stages, layer.sources());
  const auto [entry, is_new] =
      added_.emplace(to_string(program_over_values(*graph_[element.id()].node())), element.id());
  if (!is_new) graph_.values.pop_back();
  return element.with_id(entry->second);
}

std::optional<Value> BlockSums::rewrite(const WeightedSum& layer, bool in_bytes) {
  const std::optional<Dequantized> w = match_dequantized(layer.weights);
  if (!w || layer.weights.type() != DType::F32 || layer.sum().reduced.size() != 1 ||
      layer.inside != te::boolean(true))
    return std::nullopt;
  const int position = layer.sum().reduced.front();
  const Expr scale = w->scale.value_or(te::constant(DType::F32, 1));
  const int64_t depth = layer.program.extents[position].value();
  const int64_t length =
      divisor_in(scale, Op::FloorDiv, position).value_or(in_bytes ? std::gcd(depth, kUsualBlock) : 0);
  const std::vector<Expr> shifts = te::find_all(w->codes, Op::ShiftRight);
  const int64_t per_byte =
      shifts.empty() ? 1 : divisor_in(shifts.front().arg(1), Op::Mod, position).value_or(1);
  if (length < kShortestBlock || length > kLongestBlock || depth % length != 0 || per_byte < 1 ||
      length % per_byte != 0)
    return std::nullopt;

  // The position becomes a block, a byte in it, and a part of that.
  te::Program program = layer.program;
  const int block = position;
  const int part = static_cast<int>(program.extents.size());
  const int byte = part + 1;
  program.extents[block] = depth / length;
  program.extents.insert(program.extents.end(), {per_byte, length / per_byte});
  const auto split = [&](const Expr& expr) {
    return te::simplify(
        te::substitute(expr, {{position, var(block) * length + var(byte) * per_byte + var(part)}}),
        te::ranges_of(program.extents));
  };
  const Expr parameters = split(te::cast(DType::F32, w->zero) * scale);
  if (te::depends_on(parameters, part) || te::depends_on(parameters, byte)) return std::nullopt;

  const std::vector<int> per_block = joined(layer.axes_of(layer.data), {block});
  Expr data = split(layer.data);
  Expr step = te::constant(DType::F32, 1);
  if (in_bytes) {
    if (is_worth_storing(data))
      data = add_once(program.extents, {{.axes = joined(per_block, {byte, part}), .body = data}}, layer);
    step = add_once(program.extents, block_step(data, per_block, {byte, part}), layer);
    // A dot instruction takes one part of several bytes, so the activations for those lie side by side.
    const te::Stage codes{.axes = joined(per_block, {part, byte}), .body = block_code(data, step)};
    data = te::cast(DType::I32, add_once(program.extents, {codes}, layer));
  }

  const std::vector<int> axes = layer.sum().axes;
  const std::vector<int> inner = in_bytes ? std::vector{part, byte} : std::vector{byte, part};
  Expr term = te::cast(DType::F32, te::read(0, data.type(), te::as_indices(joined(axes, {block})))) * step;
  if (w->has_zero()) {
    // A zero point that all blocks share goes into the offset, and then costs the product nothing.
    const Expr zero = split(te::cast(DType::F32, w->zero));
    const Expr one = te::constant(DType::F32, 1);
    const auto [shared, own] = zero.varies() ? std::pair(one, zero) : std::pair(zero, one);
    const Expr sum = te::cast(DType::F32, te::read(0, data.type(), te::as_indices(per_block)));
    const Expr offset = add_once(
        program.extents,
        {{per_block, inner, te::Reducer::Sum, data}, {.axes = per_block, .body = -sum * shared * step}},
        layer);
    term = term + offset * own;
  }

  for (te::Stage& stage : program.stages)
    stage.body = te::rewrite(stage.body, [](const Expr& node) {
      return node.op() == Op::Read ? node.with_id(node.id() + 1) : node;
    });
  program.stages.front() = {axes, {block}, te::Reducer::Sum, term * split(scale)};
  program.stages.insert(program.stages.begin(), {joined(axes, {block}), inner, te::Reducer::Sum,
                                                 data * te::cast(data.type(), split(w->codes))});
  Value result = value_like(layer.value, std::move(program));

  // No other sketch has two levels, so no strip may be so narrow that it is no contraction.
  for (const int axis : layer.program.stages.back().axes)
    result.node()->tile.push_back(te::depends_on(layer.weights, axis) ? layer.program.extents[axis].most()
                                                                      : 1);
  return te::match_contraction(flat_kernel(graph_, result)) ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace sureshot
