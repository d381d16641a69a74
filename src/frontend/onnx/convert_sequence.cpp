// Sequences of tensors, inside a model.

#include <array>

#include "frontend/onnx/control_call.h"
#include "ops/arithmetic.h"
#include "ops/reduce.h"
#include "ops/require.h"
#include "ops/scan.h"
#include "ops/view.h"

namespace sureshot::onnx {
namespace {

using frontend::Cut;
using frontend::Listed;
using frontend::Stacked;

/// A split into more parts is held as one tensor, even if their number is known.
constexpr int64_t kMostListed = 256;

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

Sequence split_by_sizes(ControlCall& node, const Typed& x, int axis) {
  Builder& builder = node.builder();
  const Tensor sizes = ops::cast(node.input(1), DType::I64);
  ops::require_rank(sizes, 1);
  if (is_few(sizes.dim(0))) return {x.type, Listed{ops::split(x.tensor, axis, node.input_shape(1))}};

  const Dim extent = x.tensor.dim(axis);
  const Tensor valid =
      builder.compute(sizes.shape(), [&](const te::Indices& i) { return checked(sizes(i), extent + 1); });
  builder.require_equal(builder.size_from(builder.element(ops::reduce_sum(valid, {0}), 0)), extent,
                        "the parts do not add up to the axis that is split");
  return {x.type, Cut{x.tensor, axis, ops::scan(valid, te::Reducer::Sum, 0, false, false)}};
}

/// The last part may be smaller.
Sequence split_into(const Typed& x, int axis, const Dim& size) {
  Builder& builder = x.tensor.builder();
  const Dim extent = x.tensor.dim(axis);
  builder.require_at_most(1, size, "the size of the parts must be positive");
  if (const std::optional<Dim> count = exact_div(extent, size); count && size.is_constant()) {
    Shape shape = ops::with_axis(x.tensor.shape(), axis, size);
    shape.insert(shape.begin() + axis, *count);
    return {x.type, Stacked{with_axis_first(ops::reshape(x.tensor, shape), axis)}};
  }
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
  if (!parts)
    return {keeps_axis ? split_into(x, axis, 1) : Sequence{x.type, Stacked{with_axis_first(x.tensor, axis)}}};
  ops::require_indices(*parts);
  if (parts->rank() > 0) return {split_by_sizes(node, x, axis)};
  return {split_into(x, axis, node.builder().size_from(node.builder().element(*parts, 0)))};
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
