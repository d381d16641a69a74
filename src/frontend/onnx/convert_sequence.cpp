// Sequences of tensors, inside a model.

#include <array>

#include "frontend/onnx/control_call.h"
#include "graph/operands.h"
#include "ops/arithmetic.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/view.h"
#include "te/visit.h"

namespace sureshot::onnx {
namespace {

using frontend::Cut;
using frontend::Listed;
using frontend::Stacked;

/// A split into more parts is held as one tensor, even if their number is known.
constexpr int64_t kMostListed = 256;
constexpr auto kUnevenParts = "the parts do not add up to the axis that is split";

bool is_few(const Dim& count) { return count.is_constant() && count.value() <= kMostListed; }

Objects empty(ControlCall& node) { return {Sequence{node.type("dtype", DType::F32), Listed()}}; }

Objects construct(ControlCall& node) {
  const Tensors items = node.inputs();
  for (const Tensor& item : items) ops::require_same_type(items.front(), item);
  return {Sequence{node.typed_input(0).type, Listed{items}}};
}

Objects length(ControlCall& node) {
  const Dim count = length_of(node.sequence(0));
  return {Typed(node.builder().compute({}, [&](const te::Indices&) { return te::Expr(count); }))};
}

Objects at(ControlCall& node) {
  return {Typed(item_at(node.sequence(0), node.input(1)), node.sequence(0).type)};
}

Objects insert(ControlCall& node) {
  return {with_item_added(node.sequence(0), node.optional_input(2), node.input(1))};
}

Objects erase(ControlCall& node) { return {with_item_erased(node.sequence(0), node.optional_input(1))}; }

Objects concat(ControlCall& node) {
  const Sequence& sequence = node.sequence(0);
  const auto axis = node.required<int64_t>("axis");
  if (!node.flag("new_axis")) return {Typed(joined(sequence, axis), sequence.type)};
  const Tensor rows = stacked(sequence);
  const ops::Axes order = ops::moving_axis(rows.rank(), 0, ops::resolve_axis(axis, rows.rank()));
  return {Typed(ops::transpose(rows, order), sequence.type)};
}

Tensor with_axis_first(const Tensor& x, int axis) {
  return ops::transpose(x, ops::moving_axis(x.rank(), axis, 0));
}

Sequence split_evenly(const Typed& x, int axis, const Dim& count, const Dim& size) {
  Shape shape = ops::with_axis(x.tensor.shape(), axis, size);
  shape.insert(shape.begin() + axis, count);
  x.tensor.builder().require_equal(count * size, x.tensor.dim(axis), kUnevenParts);
  return {x.type, Stacked{with_axis_first(ops::reshape(x.tensor, shape), axis)}};
}

/// The number that a vector is filled with, if it is made so, as by ConstantOfShape.
std::optional<int64_t> filling_of(const Tensor& x) {
  const Node* node = x.builder().graph()[x.id()].node();
  if (node == nullptr) return std::nullopt;
  const te::Stage& stage = node->program.stages.back();
  if (stage.reducer != te::Reducer::None || !te::variables_in(stage.body).empty()) return std::nullopt;
  const te::Expr body = program_over_values(*node).stages.back().body;
  if (body.op() != te::Op::Load) return body.as_integer();
  const Tensor source(x.builder(), body.id());
  return element_count(source.shape()) == 1 ? x.builder().element(source, 0).as_integer() : std::nullopt;
}

Sequence split_by_sizes(ControlCall& node, const Typed& x, int axis) {
  Builder& builder = node.builder();
  ops::require_indices(node.input(1));
  const Tensor sizes = ops::cast(node.input(1), DType::I64);
  ops::require_rank(sizes, 1);
  if (const int64_t size = filling_of(node.input(1)).value_or(0); size > 0)
    return split_evenly(x, axis, sizes.dim(0), size);
  if (is_few(sizes.dim(0))) return {x.type, Listed{ops::split(x.tensor, axis, node.input_sizes(1))}};

  const Dim extent = x.tensor.dim(axis);
  const Tensor valid =
      builder.compute(sizes.shape(), [&](const te::Indices& i) { return checked(sizes(i), extent + 1); });
  builder.require_equal(builder.size_from(builder.element(ops::reduce_sum(valid, {0}), 0)), extent,
                        kUnevenParts);
  return {x.type, Cut{x.tensor, axis, ops::scan(valid, te::Reducer::Sum, 0, false, false)}};
}

/// The last part may be smaller.
Sequence split_into(const Typed& x, int axis, const Dim& size) {
  Builder& builder = x.tensor.builder();
  const Dim extent = x.tensor.dim(axis);
  builder.require_at_most(1, size, "the size of the parts must be positive");
  if (const std::optional<Dim> count = exact_div(extent, size); count && size.is_constant())
    return split_evenly(x, axis, *count, size);
  const Dim count = builder.size_from(te::floor_div(extent + size - 1, size), extent);
  if (is_few(count)) {
    Shape sizes;
    for (int64_t i = 0; i < count.value(); ++i)
      sizes.push_back(i + 1 < count.value() ? size : extent - size * i);
    return {x.type, Listed{ops::split(x.tensor, axis, sizes)}};
  }
  return {x.type, Cut{x.tensor, axis, builder.compute({count}, [&](const te::Indices& i) {
                        return min((i[0] + 1) * size, extent);
                      })}};
}

Objects split(ControlCall& node) {
  const Typed x = node.typed_input(0);
  const int axis = node.axis(x.tensor, 0);
  const bool keeps_axis = node.flag("keepdims", true);
  const std::optional<Tensor> parts = node.optional_input(1);
  if (parts && parts->rank() > 0) return {split_by_sizes(node, x, axis)};
  const Dim size = parts ? node.input_size(1) : 1;
  if (keeps_axis) return {split_into(x, axis, size)};
  // ONNX ignores keepdims beside a size. ONNX Runtime does not, and PyTorch's `unbind` relies on that.
  node.builder().require_equal(size, 1, "parts that lose their axis must have the size 1");
  return {Sequence{x.type, Stacked{with_axis_first(x.tensor, axis)}}};
}

constexpr auto kConverters = std::to_array<ControlConverter>({
    {"ConcatFromSequence", concat},
    {"SequenceAt", at},
    {"SequenceConstruct", construct},
    {"SequenceEmpty", empty},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", length},
    {"SplitToSequence", split},
});

}  // namespace

std::span<const ControlConverter> sequence_converters() { return kConverters; }

}  // namespace sureshot::onnx
