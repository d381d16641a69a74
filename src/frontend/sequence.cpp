#include "frontend/sequence.h"

#include "ops/concat.h"
#include "ops/create.h"
#include "ops/require.h"
#include "ops/view.h"
#include "support/limits.h"
#include "support/misfit.h"

namespace sureshot::frontend {
namespace {

using ops::with_axis;
using te::Expr;
using te::Indices;

template <typename T>
std::vector<T> prepended(const T& first, std::vector<T> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

template <typename T>
std::vector<T> without_first(const std::vector<T>& all) {
  return {all.begin() + 1, all.end()};
}

DType computed_type(DType declared) { return is_half(declared) ? DType::F32 : declared; }

Tensor zeros(Builder& builder, DType declared, const Shape& shape) {
  return ops::full(builder, shape, te::Scalar::of_real(computed_type(declared), 0));
}

ItemShape required_shape_of(const Sequence& sequence) {
  if (const std::optional<ItemShape> shape = item_shape_of(sequence)) return *shape;
  if (length_of(sequence) == 0) refuse_shapes("the sequence is empty");
  refuse("the list is read before any item has shown their shape");
}

Builder& builder_of(const Sequence& sequence) {
  required_shape_of(sequence);
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) return listed->items.front().builder();
  if (const auto* cut = std::get_if<Cut>(&sequence.form)) return cut->whole.builder();
  return std::get<Stacked>(sequence.form).rows.builder();
}

void require_item_type(const Sequence& sequence, const Tensor& item) {
  ops::require_type(item, computed_type(sequence.type));
}

Expr start_of(const Cut& cut, const Expr& i) { return guard(0 < i, cut.ends({i - 1}), 0); }

/// Rows end to end along one of their own axes.
Tensor merged_rows(const Tensor& rows, int axis) {
  const Shape item = without_first(rows.shape());
  return ops::reshape(ops::transpose(rows, ops::moving_axis(rows.rank(), 0, axis)),
                      with_axis(item, axis, rows.dim(0) * item[axis]));
}

Tensor rows_of(const Cut& cut) {
  Builder& builder = cut.whole.builder();
  const Dim count = cut.ends.dim(0);
  const Tensor longest = builder.reduce({}, te::Reducer::Max, {count}, [&](const Indices&, const Indices& i) {
    return cut.ends(i) - start_of(cut, i[0]);
  });
  const Dim size = builder.size_from(max(builder.element(longest, 0), 0));
  builder.require_equal(count * size, cut.whole.dim(cut.axis), "it stacks items whose shapes differ");
  return builder.compute(
      prepended(count, with_axis(cut.whole.shape(), cut.axis, size)), [&](const Indices& at) {
        return cut.whole(with_axis(without_first(at), cut.axis, at[0] * size + at[1 + cut.axis]));
      });
}

Tensor as_rows(Builder& builder, const Sequence& sequence, const Shape& item) {
  if (const auto* rows = std::get_if<Stacked>(&sequence.form)) return rows->rows;
  if (const auto* cut = std::get_if<Cut>(&sequence.form)) return rows_of(*cut);
  const auto* listed = std::get_if<Listed>(&sequence.form);
  if (listed != nullptr && !listed->items.empty()) return ops::stack(listed->items, 0);
  return zeros(builder, sequence.type, prepended(length_of(sequence), item));
}

Cut as_cut(Builder& builder, const Sequence& sequence, const Shape& item, int axis) {
  if (const auto* cut = std::get_if<Cut>(&sequence.form); cut != nullptr && cut->axis == axis) return *cut;
  if (const auto* listed = std::get_if<Listed>(&sequence.form); listed != nullptr && !listed->items.empty()) {
    Shape ends;
    for (const Tensor& each : listed->items)
      ends.push_back((ends.empty() ? Dim() : ends.back()) + each.dim(axis));
    return {ops::concat(listed->items, axis), axis, ops::sizes(builder, ends)};
  }
  const Tensor rows = as_rows(builder, sequence, with_axis(item, axis, 0));
  return {merged_rows(rows, axis), axis, builder.compute({rows.dim(0)}, [&](const Indices& at) {
            return (at[0] + 1) * rows.dim(axis + 1);
          })};
}

/// A position among so many, counted from the first.
struct Position {
  Expr index;
  std::optional<Dim> formula;
};

Position resolve(const Tensor& position, const Dim& length, const Dim& places) {
  Builder& builder = position.builder();
  ops::require_indices(position);
  const Expr given = te::cast(DType::I64, builder.element(ops::reshape(position, {}), 0));
  std::optional<Dim> formula = builder.formula_for(given);
  if (formula && formula->most() < 0) {
    formula = *formula + length;
  } else if (!formula || !never_exceeds(0, *formula)) {
    builder.require_at_most(1, places, "the sequence is empty");
    return {te::checked(select(given < 0, given + length, given), places)};
  }
  const std::string reason =
      fmt::format("an index is out of range: the sequence has {} items", to_string(length));
  builder.require_at_most(0, *formula, reason);
  builder.require_at_most(*formula + 1, places, reason);
  return {*formula, formula};
}

/// For what only a list can do.
int64_t fixed_position(const std::optional<Dim>& position, const Dim& length) {
  if (!position || !position->is_constant() || !length.is_constant() || length.value() > limits::kTrips)
    refuse("a sequence changes only at its end, unless the position and its length are known when compiling");
  return position->value();
}

Tensor piece_of(const Cut& cut, const Expr& i) {
  Builder& builder = cut.whole.builder();
  const Dim start = builder.size_from(start_of(cut, i));
  const Dim size = builder.size_from(cut.ends({i}) - start_of(cut, i));
  builder.require_at_most(start + size, cut.whole.dim(cut.axis), "the parts are larger than the whole");
  return ops::slice(cut.whole, {{cut.axis, start, size}});
}

Tensor item_of(const Sequence& sequence, const Expr& i) {
  if (const auto* cut = std::get_if<Cut>(&sequence.form)) return piece_of(*cut, i);
  const Tensor& rows = std::get<Stacked>(sequence.form).rows;
  return rows.builder().compute(without_first(rows.shape()),
                                [&](const Indices& at) { return rows(prepended(i, at)); });
}

/// Its length is a constant.
Tensors items_of(const Sequence& sequence) {
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) return listed->items;
  Tensors items;
  for (int64_t i = 0; i < length_of(sequence).value(); ++i) {
    required_shape_of(sequence);
    items.push_back(item_of(sequence, i));
  }
  return items;
}

Sequence with_item_appended(const Sequence& sequence, const Tensor& item) {
  Builder& builder = item.builder();
  const ItemShape shape = common_shape(item_shape_of(sequence), ItemShape{item.shape()}).value();
  if (!shape.ragged) {
    const Tensor rows = as_rows(builder, sequence, shape.sizes);
    return {sequence.type, Stacked{ops::concat({rows, ops::unsqueeze(item, {0})}, 0)},
            Sequence::Write{rows, rows.dim(0), item}};
  }
  const Cut cut = as_cut(builder, sequence, shape.sizes, *shape.ragged);
  const Tensor whole = ops::concat({cut.whole, item}, cut.axis);
  return {sequence.type,
          Cut{whole, cut.axis, ops::concat({cut.ends, ops::sizes(builder, {whole.dim(cut.axis)})}, 0)}};
}

Sequence first_items(const Sequence& sequence, const Dim& count) {
  const auto* cut = std::get_if<Cut>(&sequence.form);
  if (cut == nullptr)
    return {sequence.type, Stacked{ops::slice(std::get<Stacked>(sequence.form).rows, {{0, 0, count}})}};
  Builder& builder = cut->whole.builder();
  const Dim size = builder.size_from(start_of(*cut, count));
  builder.require_at_most(size, cut->whole.dim(cut->axis), "the parts are larger than the whole");
  return {sequence.type, Cut{ops::slice(cut->whole, {{cut->axis, 0, size}}), cut->axis,
                             ops::slice(cut->ends, {{0, 0, count}})}};
}

}  // namespace

const Typed& as_tensor(const Object& object, std::string_view what) {
  if (const auto* tensor = std::get_if<Typed>(&object)) return *tensor;
  refuse("{} is a sequence, and only a tensor is supported there", what);
}

const Sequence& as_sequence(const Object& object, std::string_view what) {
  if (const auto* sequence = std::get_if<Sequence>(&object)) return *sequence;
  refuse("{} must be a sequence, but is a tensor", what);
}

std::vector<std::optional<Typed>> tensors_among(const std::vector<std::optional<Object>>& objects) {
  std::vector<std::optional<Typed>> tensors;
  for (const std::optional<Object>& object : objects) {
    const Typed* tensor = object ? std::get_if<Typed>(&*object) : nullptr;
    tensors.push_back(tensor == nullptr ? std::nullopt : std::optional(*tensor));
  }
  return tensors;
}

std::optional<ItemShape> item_shape_of(const Sequence& sequence) {
  if (const auto* rows = std::get_if<Stacked>(&sequence.form))
    return ItemShape{without_first(rows->rows.shape())};
  if (const auto* cut = std::get_if<Cut>(&sequence.form)) return ItemShape{cut->whole.shape(), cut->axis};
  std::optional<ItemShape> shape;
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) {
    for (const Tensor& item : listed->items) shape = common_shape(shape, ItemShape{item.shape()});
  }
  return shape;
}

/// Formulas that differ along a second axis may yet be equal, which joining the items requires.
std::optional<ItemShape> common_shape(const std::optional<ItemShape>& a, const std::optional<ItemShape>& b) {
  if (!a || !b) return a ? a : b;
  ItemShape common{a->sizes, a->ragged ? a->ragged : b->ragged};
  bool fits = a->sizes.size() == b->sizes.size() && (!b->ragged || b->ragged == common.ragged);
  for (int axis = 0; fits && axis < std::ssize(common.sizes); ++axis) {
    const Dim gap = a->sizes[axis] - b->sizes[axis];
    if (gap != 0 && !common.ragged) common.ragged = axis;
    fits = common.ragged == axis || gap == 0 || !gap.is_constant();
  }
  if (!fits) {
    refuse(
        "a sequence holds {} and {}; where a run decides its length or a position, its items may differ "
        "along one axis only",
        to_string(a->sizes), to_string(b->sizes));
  }
  return common;
}

Sequence packed(Builder& builder, const Sequence& sequence, const ItemShape& shape) {
  if (shape.ragged) return {sequence.type, as_cut(builder, sequence, shape.sizes, *shape.ragged)};
  return {sequence.type, Stacked{as_rows(builder, sequence, shape.sizes)}};
}

Dim length_of(const Sequence& sequence) {
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) return std::ssize(listed->items);
  if (const auto* rows = std::get_if<Stacked>(&sequence.form)) return rows->rows.dim(0);
  if (const auto* cut = std::get_if<Cut>(&sequence.form)) return cut->ends.dim(0);
  return std::get<Reserved>(sequence.form).length;
}

Tensor stacked(const Sequence& sequence) { return as_rows(builder_of(sequence), sequence, {}); }

Tensor joined(const Sequence& sequence, int64_t axis) {
  const auto* listed = std::get_if<Listed>(&sequence.form);
  if (listed != nullptr && !listed->items.empty())
    return ops::concat(listed->items, ops::resolve_axis(axis, listed->items.front().rank()));
  const Shape item = required_shape_of(sequence).sizes;
  return as_cut(builder_of(sequence), sequence, item, ops::resolve_axis(axis, static_cast<int>(item.size())))
      .whole;
}

Tensor item_at(const Sequence& sequence, const Tensor& position) {
  const Dim length = length_of(sequence);
  const auto [index, formula] = resolve(position, length, length);
  const auto* listed = std::get_if<Listed>(&sequence.form);
  if (listed != nullptr && formula && formula->is_constant()) return listed->items[formula->value()];
  return item_of(packed(position.builder(), sequence, required_shape_of(sequence)), index);
}

Sequence with_item_set(const Sequence& sequence, const Tensor& position, const Tensor& item) {
  require_item_type(sequence, item);
  const Dim length = length_of(sequence);
  const Position place = resolve(position, length, length);
  const Tensor rows = as_rows(item.builder(), sequence, item.shape());
  ops::require_shape(item, without_first(rows.shape()));
  const Tensor written = item.builder().compute(rows.shape(), [&](const Indices& at) {
    return select(equal(at[0], place.index), item(without_first(at)), rows(at));
  });
  Sequence result{sequence.type, Stacked{written}};
  if (place.formula) result.last_write = Sequence::Write{rows, *place.formula, item};
  return result;
}

Sequence with_item_added(const Sequence& sequence, const std::optional<Tensor>& position,
                         const Tensor& item) {
  require_item_type(sequence, item);
  const Dim length = length_of(sequence);
  const std::optional<Dim> place = position ? resolve(*position, length, length + 1).formula : length;
  if (place == length && !std::holds_alternative<Listed>(sequence.form))
    return with_item_appended(sequence, item);
  const int64_t index = fixed_position(place, length);
  Tensors items = items_of(sequence);
  items.insert(items.begin() + index, item);
  return {sequence.type, Listed{std::move(items)}};
}

Sequence with_item_erased(const Sequence& sequence, const std::optional<Tensor>& position) {
  const Dim length = length_of(sequence);
  builder_of(sequence).require_at_most(1, length, "the sequence is empty");
  const std::optional<Dim> place = position ? resolve(*position, length, length).formula : length - 1;
  if (place == length - 1 && !std::holds_alternative<Listed>(sequence.form))
    return first_items(sequence, length - 1);
  const int64_t index = fixed_position(place, length);
  Tensors items = items_of(sequence);
  items.erase(items.begin() + index);
  return {sequence.type, Listed{std::move(items)}};
}

}  // namespace sureshot::frontend
