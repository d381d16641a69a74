// TensorLists, and TensorFlow 1's TensorArrays. An array's contents travel as its "flow", and its handle
// means nothing.

#include <array>

#include "frontend/tensorflow/control_call.h"
#include "ops/concat.h"
#include "ops/create.h"
#include "ops/gather.h"
#include "ops/map.h"
#include "ops/require.h"
#include "ops/view.h"

namespace sureshot::tensorflow {
namespace {

using frontend::ItemShape;
using frontend::Reserved;
using frontend::Stacked;

Dim size_in(const Tensor& x) {
  ops::require_indices(x);
  return x.builder().size_from(x.builder().element(ops::reshape(x, {}), 0));
}

/// A negative index does not count from the end here, so it is made one that is out of range.
Tensor indices_at(ControlCall& node, size_t i) {
  const Tensor given = node.input(i);
  ops::require_indices(given);
  const std::optional<Shape> known = node.builder().known_sizes(given);
  if (known && std::ranges::all_of(*known, [](const Dim& index) { return never_exceeds(0, index); }))
    return given;
  return ops::map(given, [](const te::Expr& index) {
    return select(index < ops::like(index, 0), te::Expr(te::Scalar::lowest(index.type())), index);
  });
}

/// A list that no item was written to has zeros of the shape in input `i`, if that is complete.
Sequence filled(ControlCall& node, const Sequence& list, size_t i) {
  if (item_shape_of(list) || node.input(i).rank() != 1) return list;
  const std::optional<Shape> sizes = node.builder().known_sizes(node.input(i));
  if (!sizes || !std::ranges::all_of(*sizes, [](const Dim& size) { return never_exceeds(0, size); }))
    return list;
  return packed(node.builder(), list, ItemShape{*sizes});
}

DType item_type(ControlCall& node) { return node.type("element_dtype", DType::F32); }

/// Writes past the end of a list that may grow, with zeros between.
Sequence with_item_written(const Sequence& list, const Tensor& index, const Tensor& item, bool may_grow) {
  if (!may_grow) return with_item_set(list, index, item);
  const Dim position = size_in(index);
  const Dim length = length_of(list);
  if (position == length) return with_item_added(list, std::nullopt, item);
  const auto rows = [&](const Sequence& part) {
    return stacked(packed(item.builder(), part, ItemShape{item.shape()}));
  };
  const Sequence more{list.type, Reserved{greater(position + 1 - length, 0)}};
  return with_item_set(Sequence{list.type, Stacked{ops::concat({rows(list), rows(more)}, 0)}}, index, item);
}

Tensor length_tensor(ControlCall& node, const Sequence& list) {
  return node.builder().compute({},
                                [&](const te::Indices&) { return te::cast(DType::I32, length_of(list)); });
}

Objects empty(ControlCall& node) { return {filled(node, {item_type(node), Reserved{0}}, 0)}; }
Objects reserve(ControlCall& node) {
  return {filled(node, {item_type(node), Reserved{size_in(node.input(1))}}, 0)};
}
Objects length(ControlCall& node) { return {Typed(length_tensor(node, node.list(0)))}; }

Objects from_tensor(ControlCall& node) {
  ops::require_rank_at_least(node.input(0), 1);
  return {Sequence{node.typed_input(0).type, Stacked{node.input(0)}}};
}

Objects get_item(ControlCall& node) {
  return {Typed(item_at(filled(node, node.list(0), 2), indices_at(node, 1)), node.list(0).type)};
}

Objects set_item(ControlCall& node) {
  return {with_item_written(node.list(0), indices_at(node, 1), node.input(2),
                            node.flag("resize_if_index_out_of_bounds"))};
}

Objects push_back(ControlCall& node) { return {with_item_added(node.list(0), std::nullopt, node.input(1))}; }

Objects pop_back(ControlCall& node) {
  const Sequence list = filled(node, node.list(0), 1);
  return {with_item_erased(list, std::nullopt),
          Typed(item_at(list, ops::integers(node.builder(), {-1})), list.type)};
}

Objects stack(ControlCall& node) {
  const Sequence list = filled(node, node.list(0), 1);
  if (const int64_t count = node.integer("num_elements", -1); count >= 0)
    node.builder().require_equal(length_of(list), count, fmt::format("the list must have {} items", count));
  return {Typed(stacked(list), list.type)};
}

Objects gather(ControlCall& node) {
  const Sequence list = filled(node, node.list(0), 2);
  return {Typed(ops::gather(stacked(list), indices_at(node, 1), 0), list.type)};
}

Objects concat(ControlCall& node) { return {Typed(joined(node.list(0), 0), node.list(0).type)}; }

Objects array(ControlCall& node) {
  node.ignore({"element_shape", "clear_after_read", "identical_element_shapes", "tensor_array_name"});
  const Tensor handle = ops::scalar(node.builder(), te::Scalar::of_integer(DType::Bool, 0));
  if (node.flag("dynamic_size")) refuse("an array that grows is not supported; give it its size");
  return {Typed(handle), Sequence{node.type("dtype", DType::F32), Reserved{size_in(node.input(0))}}};
}

Objects array_size(ControlCall& node) { return {Typed(length_tensor(node, node.list(1)))}; }
Objects array_read(ControlCall& node) {
  return {Typed(item_at(node.list(2), indices_at(node, 1)), node.list(2).type)};
}
Objects array_write(ControlCall& node) {
  return {with_item_set(node.list(3), indices_at(node, 1), node.input(2))};
}

Objects array_gather(ControlCall& node) {
  node.ignore({"element_shape"});
  return {Typed(ops::gather(stacked(node.list(2)), indices_at(node, 1), 0), node.list(2).type)};
}

/// As `unstack` writes it: all rows, in their order. Other indices fail the run.
Objects array_scatter(ControlCall& node) {
  const Tensor indices = node.input(1);
  const Tensor rows = node.input(2);
  ops::require_indices(indices);
  ops::require_rank_at_least(rows, 1);
  ops::require_shape(indices, {rows.dim(0)});
  node.builder().require_equal(rows.dim(0), length_of(node.list(3)),
                               "only a whole array can be scattered to");
  const Tensor checked = node.builder().compute(rows.shape(), [&](const te::Indices& at) {
    return rows(
        ops::with_axis(at, 0, at[0] + te::checked(te::cast(DType::I64, indices({at[0]})) - at[0], 1)));
  });
  return {Sequence{node.typed_input(2).type, Stacked{checked}}};
}

constexpr auto kConverters = std::to_array<ControlConverter>({
    {"EmptyTensorList", empty},
    {"TensorArrayGatherV3", array_gather},
    {"TensorArrayReadV3", array_read},
    {"TensorArrayScatterV3", array_scatter},
    {"TensorArraySizeV3", array_size},
    {"TensorArrayV3", array},
    {"TensorArrayWriteV3", array_write},
    {"TensorListConcatV2", concat},
    {"TensorListFromTensor", from_tensor},
    {"TensorListGather", gather},
    {"TensorListGetItem", get_item},
    {"TensorListLength", length},
    {"TensorListPopBack", pop_back},
    {"TensorListPushBack", push_back},
    {"TensorListReserve", reserve},
    {"TensorListSetItem", set_item},
    {"TensorListStack", stack},
});

}  // namespace

std::span<const ControlConverter> list_converters() { return kConverters; }

}  // namespace sureshot::tensorflow
